#include "core/preprocess/pooling.hpp"

#include <Eigen/Cholesky>
#include <cmath>

#include "core/base/random.hpp"

namespace mlpselect {
namespace {

// A training row's code then rests on 95% of the rows that a new row's does.
constexpr Index kInnerFolds = 20;
// Of backfitting. Every fit starts from nothing, since the fit to all rows has seen their outputs.
constexpr int kSweeps = 30;
// Enough for the main bends of a few inputs. What they miss only counts as noise.
constexpr Index kMostWaves = 96, kRowsPerWave = 4;
// Of noise variance over effect variance. The first keeps backfitting from stalling.
constexpr double kLeastPenalty = 1e-2, kMostPenalty = 1e4;

// Level 0 stands for all that are not pooled, and the last for a row whose level was missing.
struct Category {
  IndexVector columns, level_of;

  Index levels() const { return columns.size() + 1; }
};

Category category_of(const Record& pool, const PoolingRows& training) {
  Category category{pool.indices(training.table.cols()), IndexVector(training.rows.size())};
  require(category.columns.size() > 0, "a pool has no levels");
  for (Index i = 0; i < training.rows.size(); ++i) {
    Index column = 0;
    const double mark = training.table(training.rows[i], category.columns).maxCoeff(&column);
    category.level_of[i] = mark == 1 ? column + 1 : mark == 0 ? 0 : category.levels();
  }
  return category;
}

// A constant, the other inputs, and random Fourier features of one or two of them. Without these,
// a level's effect would take in whatever those inputs do to its few rows.
Matrix features_of(const Matrix& z) {
  const Index n = z.rows(), p = z.cols(), waves = p ? std::min(kMostWaves, n / kRowsPerWave) : 0;
  Matrix features = Matrix::Ones(n, 1 + p + waves);
  features.middleCols(1, p) = z;
  Random random(0, 0);
  for (Index k = 0; k < waves; ++k) {
    Vector phase = Vector::Constant(n, 2 * kPi * random.uniform());
    phase += 1.5 * random.normal() * z.col(k / 2 % p);
    if (k % 2) phase += random.normal() * z.col(random.permutation(p)[0]);
    features.col(1 + p + k) = phase.array().cos();
  }
  return features;
}

// y = features b + the sum of its levels' effects + noise, each term under a Gaussian prior.
// `penalties` has the noise variance over each category's variance, and last over that of b. If it
// `learns`, they follow MacKay's update, with the terms taken as independent in the posterior.
std::vector<Vector> fit_effects(const std::vector<Category>& categories, const Matrix& features,
                                const Vector& y, const Vector& weights, Vector& penalties,
                                bool learns) {
  const Index m = features.cols(), last = categories.size();
  const Matrix weighted = weights.asDiagonal() * features, gram = features.transpose() * weighted;
  const Matrix identity = Matrix::Identity(m, m);
  std::vector<Vector> effects, counts;
  for (const Category& category : categories) {
    effects.push_back(Vector::Zero(category.levels() + 1));
    Vector& count = counts.emplace_back(effects.back());
    for (Index i = 0; i < y.size(); ++i) count[category.level_of[i]] += weights[i];
    count[category.levels()] = 0;
  }
  Vector errors = y, b = Vector::Zero(m), squares(last + 1), freedoms(last + 1);
  Eigen::LLT<Matrix> solver;
  double noise = 1;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    if (learns || sweep == 0) solver.compute(gram + penalties[last] * identity);
    const Vector step = solver.solve(weighted.transpose() * errors - penalties[last] * b);
    b += step;
    errors -= features * step;
    for (Index c = 0; c < last; ++c) {
      const IndexVector& level_of = categories[c].level_of;
      Vector change = -penalties[c] * effects[c];
      for (Index i = 0; i < y.size(); ++i) change[level_of[i]] += weights[i] * errors[i];
      change.array() /= counts[c].array() + penalties[c];
      change[categories[c].levels()] = 0;
      effects[c] += change;
      errors -= change(level_of);
      // The constant and a shift of all levels trade off, which backfitting alone is slow to see.
      const Vector is_seen = (counts[c].array() > 0).cast<double>();
      const double shift = effects[c].sum() / std::max(is_seen.sum(), 1.0);
      effects[c] -= shift * is_seen;
      errors += shift * (is_seen(level_of).array() - 1).matrix();
      b[0] += shift;
      squares[c] = effects[c].squaredNorm();
      freedoms[c] = (counts[c].array() / (counts[c].array() + penalties[c])).sum();
    }
    if (!learns) continue;
    squares[last] = b.squaredNorm();
    freedoms[last] = m - penalties[last] * solver.solve(identity).trace();
    noise = (weights.dot(errors.cwiseAbs2()) + noise * freedoms.sum()) / weights.sum();
    penalties = (noise * freedoms.array() / (squares.array() + 1e-300))
                    .max(kLeastPenalty)
                    .min(kMostPenalty);
  }
  return effects;
}

// Gives the map more columns, which are centred and then read along more directions.
void widen(InputMap& map, const IndexVector& columns, const Vector& centre,
           const Matrix& directions, const Vector& scale) {
  const auto append = [](auto& values, const auto& more) {
    values.conservativeResize(values.size() + more.size());
    values.tail(more.size()) = more;
  };
  const Index count = map.columns.size(), width = map.width();
  Matrix both = Matrix::Zero(count + columns.size(), width + scale.size());
  both.topLeftCorner(count, width) = map.directions.value_or(Matrix::Identity(count, width));
  both.bottomRightCorner(columns.size(), scale.size()) = directions;
  map.directions = std::move(both);
  append(map.columns, columns);
  append(map.centre, centre);
  append(map.scale, scale);
  if (!map.warp) return;
  append(map.warp->power, Vector::Ones(columns.size()));
  append(map.warp->unit, Vector::Ones(columns.size()));
}

}  // namespace

Matrix pool_levels(const Record::List& pools, const PoolingRows& training, InputMap& map) {
  const Index n = training.rows.size(), d = training.y.cols(), count = pools.size();
  std::vector<Category> categories;
  std::vector<Matrix> effects;  // levels x outputs
  for (const Record& pool : pools) {
    categories.push_back(category_of(pool, training));
    effects.emplace_back(categories.back().levels() + 1, d);
  }
  const Matrix features = features_of(training.z);
  const IndexVector places =
      Random(0, 1).permutation(training.samples.maxCoeff() + 1)(training.samples);
  const IndexVector fold_of = places.unaryExpr([](Index place) { return place % kInnerFolds; });
  Matrix codes(n, count * d);
  for (Index o = 0; o < d; ++o) {
    const Flags is_gap = training.y.col(o).array().isNaN();
    const Vector y = is_gap.select(0, training.y.col(o)),
                 weights = is_gap.select(0, training.weights);
    Vector penalties = Vector::Ones(count + 1);
    const auto whole = fit_effects(categories, features, y, weights, penalties, true);
    for (Index c = 0; c < count; ++c) effects[c].col(o) = whole[c];
    for (Index f = 0; f <= fold_of.maxCoeff(); ++f) {
      const Flags is_out = fold_of.array() == f;
      const IndexVector out = where(is_out);
      const auto own =
          fit_effects(categories, features, y, is_out.select(0, weights), penalties, false);
      for (Index c = 0; c < count; ++c)
        for (const Index i : out) codes(i, c * d + o) = own[c][categories[c].level_of[i]];
    }
  }
  for (Index c = 0; c < count; ++c) {
    const IndexVector& columns = categories[c].columns;
    const Matrix directions =
        effects[c].middleRows(1, columns.size()).rowwise() - effects[c].row(0);
    const Vector centre = training.table(training.rows, columns).colwise().mean();
    auto own = codes.middleCols(c * d, d);
    own.rowwise() -= effects[c].row(0) + centre.transpose() * directions;
    // Not the codes' own deviation, which is 0 if no level recurs.
    const Vector spread = effects[c](categories[c].level_of, all).colwise().norm() / std::sqrt(n);
    const Vector scale = (spread.array() > 0).select(spread, 1);
    own = own * scale.cwiseInverse().asDiagonal();
    widen(map, columns, centre, directions, scale);
  }
  return codes;
}

}  // namespace mlpselect
