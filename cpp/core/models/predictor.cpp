#include "core/models/predictor.hpp"

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/linalg/decompositions.hpp"
#include "core/models/kinds.hpp"

namespace mlpselect {
namespace {

constexpr int kAveragingRounds = 12;
constexpr Index kNarrow = 16, kManyBlocks = 128;
constexpr Index kCachedCells = 1 << 15;  // a pretreatment's few copies of these fit in 1 MB
constexpr double kLeastVariance = 1e-30;
// Towards 2 degrees of freedom the variance has no bound, and says nothing of an interval's width.
constexpr double kLeastFreedomOfAVariance = 3;

Matrix for_each_row(const Matrix& values, Index rows) {
  return values.rows() == rows ? values : values.replicate(rows, 1);
}

Matrix diagonals(const Matrix& flat, Index d) { return flat(all, Eigen::seqN(0, d, d + 1)); }

Vector density_of(const Moments& moments, const Law& law, const Question& question) {
  const Index rows = moments.mean.rows();
  Matrix scales = law.inflation * moments.noise;
  if (law.adds_uncertainty) {
    scales = for_each_row(scales, rows) + moments.function;
    if (question.added_function.rows() > 0) scales += question.added_function;
  }
  const Matrix errors = question.observed - moments.mean;
  const Vector densities = log_student(errors, scales, law.freedom);
  return moments.mean.array().isNaN().rowwise().any().select(kNaN, densities);
}

// For each of the choices, the draws that make it.
std::vector<IndexVector> choose_among(const Vector& shares, Index count, Random& random) {
  IndexVector chosen(count);
  for (Index& each : chosen) each = random.choose(shares);
  std::vector<IndexVector> draws;
  for (Index c = 0; c < shares.size(); ++c) draws.push_back(where(chosen.array() == c));
  return draws;
}

class Mixture final : public Predictor {
 public:
  Mixture(Members members, Vector shares, Law own_law)
      : members_(std::move(members)), shares_(std::move(shares)) {
    law = own_law;
    has_student_noise = std::isfinite(law.noise_freedom);
    typical_noise = Matrix::Zero(members_[0]->outputs(), members_[0]->outputs());
    for (Index m = 0; m < shares_.size(); ++m) {
      require(members_[m]->outputs() == outputs(), "the members' outputs differ");
      typical_noise += shares_[m] * members_[m]->covariance;
      rows_at_once = std::max(rows_at_once, members_[m]->rows_at_once());
    }
  }

  Forecast forecast_block(const NewRows& x, const Question& question) const override {
    const bool scores = question.observed.rows() > 0;
    const bool needs_moments = question.moments || (scores && law.adds_uncertainty);
    const Index rows = x.rows(), count = shares_.size();
    std::vector<Matrix> means;
    Matrix densities(scores ? rows : 0, count);
    Forecast result;
    if (question.moments)
      result.function = result.noise = Matrix::Zero(rows, outputs() * outputs());
    for_members(x, [&](Index m, const Member& member, const Matrix& z) {
      Moments own = needs_moments ? member.moments(z)
                                  : Moments{member.means(z), {}, flattened(member.covariance)};
      if (scores) densities.col(m) = density_of(own, law, question).array() + std::log(shares_[m]);
      if (question.moments) {
        result.function += shares_[m] * own.function;
        result.noise += shares_[m] * for_each_row(own.noise, rows);
      }
      means.push_back(std::move(own.mean));
    });
    result.mean = average(means, nullptr);
    for (Index m = 0; m < count && question.moments && count > 1; ++m)
      result.function += shares_[m] * outer_rows(means[m] - result.mean);
    if (scores) {
      const Vector peak =
          densities.rowwise().maxCoeff().cwiseMax(std::numeric_limits<double>::lowest());
      result.log_density =
          peak.array() + (densities.colwise() - peak).array().exp().rowwise().sum().log();
      if (count == 1) result.log_density = densities;
    }
    return result;
  }

  void add_slopes(const NewRows& x, const Vector& weights,
                  std::vector<Matrix>& slopes) const override {
    std::vector<Matrix> means, pulls;
    for_members(x, [&](Index, const Member& member, const Matrix& z) {
      means.push_back(is_robust() ? member.means(z) : Matrix::Zero(x.rows(), outputs()));
    });
    average(means, &pulls);
    for_members(x, [&](Index m, const Member& member, const Matrix& z) {
      std::vector<Matrix> by_z = member.slopes(z);
      for (Index o = 0; o < outputs(); ++o)
        by_z[o].array().colwise() *= weights[o] * pulls[m].col(o).array();
      member.inputs->add_slopes(x, std::move(by_z), slopes);
    });
  }

  std::vector<Matrix> draws(const NewRows& x, Index count, bool with_noise,
                            Random& random) const override {
    std::vector<Matrix> values(outputs(), Matrix(x.rows(), count));
    const auto chosen = choose_among(shares_, count, random);
    for_members(x, [&](Index m, const Member& member, const Matrix& z) {
      if (chosen[m].size() == 0) return;
      const Matrix mean = member.means(z);
      const std::vector<Matrix> own = member.deviations(z, chosen[m].size(), random);
      for (Index o = 0; o < outputs(); ++o)
        values[o](all, chosen[m]) = own[o].colwise() + mean.col(o);
      if (!with_noise) return;
      add_noise(member.has_varying_noise() ? member.moments(z).noise : flattened(member.covariance),
                chosen[m], random, values);
    });
    return values;
  }

  Record describe(std::vector<Inputs>& maps) const override {
    Record::List members;
    for (Index m = 0; m < shares_.size(); ++m) {
      const Index place = std::find(maps.begin(), maps.end(), members_[m]->inputs) - maps.begin();
      if (place == static_cast<Index>(maps.size())) maps.push_back(members_[m]->inputs);
      members.push_back(members_[m]->record());
      members.back().set("inputs", Record::whole_number(place)).set("weight", shares_[m]);
    }
    Record::Fields own_law{{"noise_freedom", law.noise_freedom},
                           {"freedom", law.freedom},
                           {"inflation", law.inflation},
                           {"adds_uncertainty", law.adds_uncertainty},
                           {"reach", law.reach}};
    return Record().set("law", std::move(own_law)).set("members", std::move(members));
  }

 private:
  bool is_robust() const { return std::isfinite(law.reach) && shares_.size() > 1; }

  // Neighbours mostly share their inputs.
  template <class Visit>
  void for_members(const NewRows& x, const Visit& visit) const {
    Matrix z;
    for (Index m = 0; m < shares_.size(); ++m) {
      if (m == 0 || members_[m]->inputs != members_[m - 1]->inputs) z = (*members_[m]->inputs)(x);
      visit(m, *members_[m], z);
    }
  }

  // If asked, `pulls` gets the average's derivative by each member's value, through every round.
  Matrix average(const std::vector<Matrix>& values, std::vector<Matrix>* pulls) const {
    const Index count = shares_.size(), rows = values[0].rows();
    Matrix mean = shares_[0] * values[0];
    for (Index m = 1; m < count; ++m) mean += shares_[m] * values[m];
    for (Index m = 0; m < count && pulls; ++m)
      pulls->push_back(Matrix::Constant(rows, outputs(), shares_[m]));
    if (!is_robust()) return mean;
    Eigen::ArrayXXd own(rows, count), offsets, damping, pull;
    for (Index o = 0; o < outputs(); ++o) {
      const double per_reach = 1 / (law.reach * std::sqrt(typical_noise(o, o)));
      for (Index m = 0; m < count; ++m) own.col(m) = values[m].col(o);
      for (int round = 0; round < kAveragingRounds; ++round) {
        offsets = (own.colwise() - mean.col(o).array()) * per_reach;
        // 1 / hypot(1, offset), which is one over the offset long before its square overflows.
        damping = (1 + offsets.abs().min(1e150).square()).sqrt().max(offsets.abs()).inverse();
        pull = damping.rowwise() * shares_.array().transpose();
        pull.colwise() *= Eigen::ArrayXd(pull.rowwise().sum().inverse());
        mean.col(o) = (pull * own).rowwise().sum();
        if (!pulls) continue;
        const Eigen::ArrayXXd via_pull =
            -per_reach * pull * offsets * damping.square() * (own.colwise() - mean.col(o).array());
        const Eigen::ArrayXd via_mean = via_pull.rowwise().sum();
        for (Index m = 0; m < count; ++m) {
          auto slope = (*pulls)[m].col(o).array();
          slope = pull.col(m) + via_pull.col(m) - via_mean * slope;
        }
      }
    }
    return mean;
  }

  Members members_;
  Vector shares_;
};

class Blend final : public Predictor {
 public:
  Blend(Parts parts, Recipe recipe) : parts_(std::move(parts)), recipe_(std::move(recipe)) {
    const Index d = recipe_.scale.size();
    std::vector<Moments> at_rest;
    for (const auto& part : parts_) {
      require(part->outputs() == d, "the parts' outputs differ");
      at_rest.push_back(
          {Matrix::Zero(1, d), Matrix::Zero(1, d * d), flattened(part->typical_noise)});
      rows_at_once = std::max(rows_at_once, part->rows_at_once);
      has_student_noise |= part->has_student_noise;
    }
    law = recipe_.law();
    typical_noise = recipe_.pool(at_rest).noise.reshaped(d, d);
  }

  Forecast forecast_block(const NewRows& x, const Question& question) const override {
    Forecast result;
    if (question.moments || question.observed.rows() > 0) {
      std::vector<Moments> parts;
      for (const auto& part : parts_) parts.push_back(part->forecast_block(x, {true}));
      static_cast<Moments&>(result) = recipe_.pool(parts);
      if (question.observed.rows() > 0) result.log_density = density_of(result, law, question);
      return result;
    }
    result.mean.setZero(x.rows(), outputs());
    for (Index p = 0; p < recipe_.centre.rows(); ++p) {
      if (recipe_.centre.row(p).any())
        result.mean += parts_[p]->forecast_block(x, {}).mean * recipe_.centre.row(p).asDiagonal();
    }
    return result;
  }

  void add_slopes(const NewRows& x, const Vector& weights,
                  std::vector<Matrix>& slopes) const override {
    for (Index p = 0; p < recipe_.centre.rows(); ++p) {
      const Vector own = weights.cwiseProduct(recipe_.centre.row(p).transpose());
      if (own.any()) parts_[p]->add_slopes(x, own, slopes);
    }
  }

  // Each takes the shape of one part's draw of the function, at the blend's own size.
  std::vector<Matrix> draws(const NewRows& x, Index count, bool with_noise,
                            Random& random) const override {
    const Index d = outputs();
    std::vector<Moments> parts;
    for (const auto& part : parts_) parts.push_back(part->forecast(x, {true}));
    const Moments pooled = recipe_.pool(parts);
    std::vector<Matrix> values(d, Matrix(x.rows(), count));
    const auto chosen = choose_among(recipe_.centre.rowwise().mean(), count, random);
    for (std::size_t p = 0; p < parts_.size(); ++p) {
      if (chosen[p].size() == 0) continue;
      const std::vector<Matrix> own = parts_[p]->draws(x, chosen[p].size(), false, random);
      const Matrix ratios =
          diagonals(pooled.function, d)
              .cwiseQuotient(diagonals(parts[p].function, d).cwiseMax(kLeastVariance));
      for (Index o = 0; o < d; ++o) {
        values[o](all, chosen[p]) =
            (ratios.col(o).cwiseSqrt().asDiagonal() * (own[o].colwise() - parts[p].mean.col(o)))
                .colwise() +
            pooled.mean.col(o);
      }
    }
    if (with_noise) add_noise(pooled.noise, first_integers(count), random, values);
    return values;
  }

  Record describe(std::vector<Inputs>& maps) const override {
    Record::List parts;
    for (const auto& part : parts_) parts.push_back(part->describe(maps));
    Record::Fields recipe{{"centre", recipe_.centre},
                          {"spread", recipe_.spread},
                          {"scale", recipe_.scale},
                          {"freedom", recipe_.freedom}};
    return Record().set("parts", std::move(parts)).set("recipe", std::move(recipe));
  }

 private:
  Parts parts_;
  Recipe recipe_;
};

std::shared_ptr<const Predictor> read_predictor(const Record& record,
                                                const std::vector<Inputs>& maps) {
  Parts parts;
  for (const Record& part : record["parts"].list()) parts.push_back(read_predictor(part, maps));
  if (!parts.empty())
    return blend_of(parts, Recipe::from(record["recipe"], parts.size(), parts[0]->outputs()));
  Members members;
  Vector shares(record["members"].list().size());
  for (const Record& member : record["members"].list()) {
    shares[members.size()] = member["weight"].number();
    members.push_back(read_member(member, maps.at(member["inputs"].whole())));
  }
  require(!members.empty(), "a mixture has no members");
  const Record& law = record["law"];
  return mixture_of(
      members, shares,
      {law["noise_freedom"].number(), law["freedom"].number(), law["inflation"].number(),
       law["adds_uncertainty"].flag(), law["reach"].number()});
}

// Fewer rows if they are wide, unless a member asks for more than the usual number.
Index block_height(Index rows_at_once, Index columns) {
  const Index cached = (kCachedCells / (kPanel * (columns + 1)) + 1) * kPanel;
  return rows_at_once > 8 * kPanel ? rows_at_once : std::min(rows_at_once, cached);
}

template <class Step>
void for_row_blocks(Index rows, Index at_once, const Step& step) {
  for_each((rows + at_once - 1) / at_once,
           [&](Index b) {
             stop_if_interrupted();
             step(b * at_once, std::min(at_once, rows - b * at_once));
           },
           0);
}

}  // namespace

std::shared_ptr<const Predictor> Predictor::from(const Record& record) {
  std::vector<Inputs> maps;
  for (const Record& map : record["input_maps"].list())
    maps.push_back(std::make_shared<InputMap>(InputMap::from(map)));
  return read_predictor(record, maps);
}

Record Predictor::record() const {
  std::vector<Inputs> maps;
  Record whole = describe(maps);
  Record::List described;
  for (const Inputs& map : maps) described.push_back(map->record());
  whole.set("input_maps", std::move(described));
  return whole;
}

Forecast Predictor::forecast(const NewRows& x, const Question& question) const {
  const Index n = x.rows(), d = outputs();
  const bool scores = question.observed.rows() > 0, adds = question.added_function.rows() > 0;
  require(!scores || (question.observed.rows() == n && question.observed.cols() == d),
          "the outputs do not match");
  require(!adds || (question.added_function.rows() == n && question.added_function.cols() == d * d),
          "the covariances do not match");
  const Index height = block_height(rows_at_once, x.cols());
  if (0 < n && n <= height) return forecast_block(x, question);
  const Index with_moments = question.moments ? n : 0;
  Forecast result{{Matrix(n, d), Matrix(with_moments, d * d), Matrix(with_moments, d * d)},
                  Vector(scores ? n : 0)};
  // Of many narrow rows, the usual blocks would take as long to set up as to predict.
  const bool takes_more = x.cols() <= kNarrow && n >= kManyBlocks * height;
  for_row_blocks(n, height * (takes_more ? 4 : 1), [&](Index first, Index rows) {
    Question part{question.moments};
    if (scores) part.observed = question.observed.middleRows(first, rows);
    if (adds) part.added_function = question.added_function.middleRows(first, rows);
    const Forecast own = forecast_block(x.middleRows(first, rows), part);
    result.mean.middleRows(first, rows) = own.mean;
    if (scores) result.log_density.segment(first, rows) = own.log_density;
    if (!question.moments) return;
    result.function.middleRows(first, rows) = own.function;
    result.noise.middleRows(first, rows) = own.noise;
  });
  return result;
}

std::vector<Matrix> Predictor::slopes(const NewRows& x) const {
  std::vector<Matrix> result(outputs(), Matrix(x.rows(), x.cols()));
  for_row_blocks(x.rows(), block_height(rows_at_once, x.cols()), [&](Index first, Index rows) {
    std::vector<Matrix> own(outputs(), Matrix::Zero(rows, x.cols()));
    add_slopes(x.middleRows(first, rows), Vector::Ones(outputs()), own);
    for (Index o = 0; o < outputs(); ++o) result[o].middleRows(first, rows) = own[o];
  });
  return result;
}

void Predictor::add_noise(const Matrix& scales, const IndexVector& columns, Random& random,
                          std::vector<Matrix>& draws) const {
  const Index d = outputs();
  Matrix lower;
  for (Index i = 0; i < draws[0].rows(); ++i) {
    stop_if_interrupted();
    if (i < scales.rows()) lower = cholesky_factor(scales.row(i).reshaped(d, d));
    Matrix noise = random.normals(columns.size(), d) * lower.transpose();
    for (Index c = 0; c < columns.size() && std::isfinite(law.noise_freedom); ++c)
      noise.row(c) *= std::sqrt(law.noise_freedom / random.chi_square(law.noise_freedom));
    for (Index o = 0; o < d; ++o) draws[o](i, columns) += noise.col(o).transpose();
  }
}

Recipe Recipe::from(const Record& record, Index parts, Index outputs) {
  return {record["centre"].matrix(parts, outputs), record["spread"].matrix(parts, outputs),
          record["scale"].vector(outputs), record["freedom"].number()};
}

Law Recipe::law() const { return {std::max(freedom, kLeastFreedomOfAVariance), freedom}; }

Moments Recipe::pool(const std::vector<Moments>& parts) const {
  const Index n = parts[0].mean.rows(), d = scale.size(), count = centre.rows();
  Moments blend{Matrix::Zero(n, d), Matrix::Zero(n, d * d), Matrix::Zero(n, d * d)};
  std::vector<Matrix> variances;
  Matrix logs = Matrix::Zero(n, d), wanted = logs;
  for (Index p = 0; p < count; ++p) {
    variances.push_back(diagonals(parts[p].function + parts[p].noise, d).cwiseMax(kLeastVariance));
    logs += variances[p].array().log().matrix() * spread.row(p).asDiagonal();
    blend.mean += parts[p].mean * centre.row(p).asDiagonal();
  }
  const Matrix pooled = logs.array().exp().matrix() * scale.asDiagonal();
  for (Index p = 0; p < count; ++p) {
    // Each part's matrices, in units of its own deviations, keep their correlations and their
    // division into function and noise.
    const Matrix roots = pooled.cwiseQuotient(variances[p]).cwiseSqrt();
    const Matrix own = roots * spread.row(p).cwiseSqrt().asDiagonal();
    blend.function += outer_rows(own).cwiseProduct(parts[p].function);
    blend.function +=
        outer_rows((parts[p].mean - blend.mean) * centre.row(p).cwiseSqrt().asDiagonal());
    // Noise stays correlated between outputs that different parts predict.
    blend.noise += spread.row(p).mean() * outer_rows(roots).cwiseProduct(parts[p].noise);
    wanted += own.cwiseAbs2().cwiseProduct(diagonals(parts[p].noise, d));
  }
  const Matrix found = diagonals(blend.noise, d).cwiseMax(kLeastVariance);
  blend.noise.array() *= outer_rows(wanted.cwiseQuotient(found).cwiseSqrt()).array();
  return blend;
}

std::shared_ptr<const Predictor> mixture_of(Members members, Vector shares, Law law) {
  return std::make_shared<Mixture>(std::move(members), std::move(shares), law);
}

std::shared_ptr<const Predictor> blend_of(Parts parts, Recipe recipe) {
  return std::make_shared<Blend>(std::move(parts), std::move(recipe));
}

std::shared_ptr<const Predictor> by_output(Parts parts, const Matrix& shares) {
  if (parts.size() == 1) return parts[0];
  const double freedom = std::max(parts[0]->law.freedom, kLeastFreedomOfAVariance);
  return blend_of(std::move(parts), {shares, shares, Vector::Ones(shares.cols()), freedom});
}

}  // namespace mlpselect
