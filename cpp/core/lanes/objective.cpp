#include "core/lanes/objective.hpp"

#include <utility>

#include "core/base/parallel.hpp"

namespace mlpselect::lanes {
namespace {

// Of an output's variance, the least that the others may leave: single precision sees no less.
constexpr float kLeastUnexplained = 1e-6f;

Index pair_count(Index first, Index second, bool are_same) {
  return are_same ? first * (first + 1) / 2 : first * second;
}

Index pair_place(Index a, Index b, Index second, bool are_same) {
  return are_same ? std::max(a, b) * (std::max(a, b) + 1) / 2 + std::min(a, b) : a * second + b;
}

}  // namespace

Objective::Objective(const Network& network, Index most_rows)
    : layers_(network.layers()),
      is_tanh_(network.activation() == Activation::kTanh),
      outputs_(network.outputs()),
      units_(network.units()),
      weights_(network.weight_count()),
      columns_(layers_[0].fan_in + layers_.back().first_value + 2 * outputs_ + 1),
      blocks_((most_rows + kBlock - 1) / kBlock * columns_ * kStride, 0),
      deltas_(outputs_ * units_ * kStride, 0),
      leaning_(outputs_ * outputs_, 0) {
  scatter_ = covariance_ = factor_ = whitener_ = precision_ = leaning_;
  Index sums = layers_.back().fan_in * layers_.back().fan_in, input_pairs = 0, unit_pairs = 0;
  for (std::size_t l = 0; l < layers_.size(); ++l) {
    for (Index i = 0; i < most_rows; i += kBlock)
      std::fill_n(layer_inputs(block(i), l) + (layers_[l].fan_in - 1) * kStride, kBlock, 1);
    for (std::size_t k = 0; k <= l && k + 1 < layers_.size(); ++k) {
      const Index inputs = pair_count(layers_[l].fan_in, layers_[k].fan_in, k == l),
                  units = pair_count(layers_[l].units, layers_[k].units, k == l);
      sums += inputs * units;
      input_pairs = std::max(input_pairs, inputs), unit_pairs = std::max(unit_pairs, units);
    }
  }
  normal_sums_.resize(sums);
  input_pairs_.resize(input_pairs * kStride);
  unit_pairs_.resize(unit_pairs * kStride);
}

void Objective::load(int lane, const Problem& problem, const Matrix& leaning) {
  decay_[lane] = problem.decay;
  leans_[lane] = leaning.rows() > 0;
  for (Index e = 0; e < leaning.size(); ++e) leaning_[e][lane] = leaning(e);
  const Table& table = *problem.table;
  const Table* before = std::exchange(tables_[lane], &table);
  if (before == &table) return;
  const Index inputs = layers_[0].fan_in - 1;
  double total = 0;
  for (Index i = 0; i < std::max(table.rows(), before ? before->rows() : 0); ++i) {
    Real* row = block(i) + i % kBlock;
    const auto copy = [&](const Columns& from, Index count, Real* to) {
      const In own = from.row(std::min(i, table.rows() - 1));
      for (Index j = 0; j < count; ++j) to[j * kStride][lane] = *own.column(j);
    };
    copy(table.inputs, inputs, row);
    copy(table.outputs, outputs_, observed(row));
    const double weight = i < table.rows() ? table.row_weights(i, 0) : 0;
    (*root_weights(row))[lane] = std::sqrt(static_cast<float>(weight));
    total += weight;
  }
  total_weight_[lane] = total;
  rows_ = 0;
  for (const Table* each : tables_) rows_ = std::max(rows_, each ? whole_chains(each->rows()) : 0);
}

void Objective::forward(const Real* theta, Real* block, Index rows) const {
  for (std::size_t l = 0; l < layers_.size(); ++l) {
    const Index fan_in = layers_[l].fan_in;
    const Real* weights = theta + layers_[l].first_weight;
    const auto sums = [&](auto finish) {
      weighted_sums(
          layer_inputs(block, l), fan_in - 1, layers_[l].units, rows,
          [=](Index j) { return weights[j * fan_in + fan_in - 1]; },
          [=](Index j, Index a) { return weights[j * fan_in + a]; }, finish);
    };
    if (l + 1 == layers_.size()) {
      sums([to = residuals(block), y = observed(block), roots = root_weights(block)](
               Index o, Index i, Real sum) {
        to[o * kStride + i] = (sum - y[o * kStride + i]) * roots[i];
      });
    } else if (Real* to = layer_inputs(block, l + 1); is_tanh_) {
      sums([=](Index j, Index i, Real sum) { to[j * kStride + i] = tanh(sum); });
    } else {
      sums([=](Index j, Index i, Real sum) {
        to[j * kStride + i] = 0.5f * tanh(0.5f * sum) + 0.5f;
      });
    }
  }
}

void Objective::backward(const Real* theta, Real* block, Real* deltas, Index rows) const {
  for (std::size_t l = layers_.size() - 1; l > 0; --l) {
    const Index fan_in = layers_[l].fan_in;
    const Real *weights = theta + layers_[l].first_weight, *values = layer_inputs(block, l);
    weighted_sums(
        deltas + layers_[l].first_delta * kStride, layers_[l].units, fan_in - 1, rows,
        [](Index) { return Real(0); }, [=](Index j, Index k) { return weights[k * fan_in + j]; },
        [=, is_tanh = is_tanh_, to = deltas + layers_[l - 1].first_delta * kStride](
            Index j, Index i, Real sum) {
          const Real value = values[j * kStride + i];
          Real slope = is_tanh ? 1 : value;
          take(slope, value, value);
          to[j * kStride + i] = sum * slope;
        });
  }
}

// Returns the misfit.
Real Objective::fit_noise() {
  const Index d = outputs_;
  const Mask leans = leans_ > 0;
  Real log_determinant = 0, trace = 0;
  for (Index i = 0; i < d; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const Real own =
          scatter_[i * d + j] / total_weight_ + static_cast<float>((i == j) * kNoiseFloor);
      Real rest = covariance_[i * d + j] = covariance_[j * d + i] =
          choose(leans, leaning_[i * d + j], own);
      for (Index k = 0; k < j; ++k) take(rest, factor_[i * d + k], factor_[j * d + k]);
      if (j < i) {
        factor_[i * d + j] = rest * whitener_[j * d + j];
        continue;
      }
      const Real least = kLeastUnexplained * covariance_[i * d + i];
      rest = choose(rest < least, least, rest);
      log_determinant = log_determinant + log(rest);
      whitener_[i * d + i] = 1 / sqrt(rest);
    }
    for (Index j = 0; j < i; ++j) {
      Real sum = 0;
      for (Index k = j; k < i; ++k) take(sum, factor_[i * d + k], whitener_[k * d + j]);
      whitener_[i * d + j] = sum * whitener_[i * d + i];
    }
  }
  for (Index e = 0; e < d * d; ++e) {
    Real sum = 0;
    for (Index k = std::max(e / d, e % d); k < d; ++k)
      add(sum, whitener_[k * d + e / d], whitener_[k * d + e % d]);
    add(trace, precision_[e] = sum, scatter_[e]);
  }
  return 0.5f * choose(leans, trace, total_weight_ * log_determinant);
}

Real Objective::evaluate(const Real* theta, Real* gradient) {
  const Index d = outputs_, padded = whole_chains(weights_);
  stop_if_interrupted();
  std::fill(scatter_.begin(), scatter_.end(), 0);
  for (Index first = 0; first < rows_; first += kBlock) {
    const Index rows = std::min(kBlock, rows_ - first);
    Real* const own = block(first);
    forward(theta, own, rows);
    for (Index i = 0; i < d; ++i) {
      for (Index j = 0; j <= i; ++j) {
        const Real part = dot(residuals(own) + i * kStride, residuals(own) + j * kStride, rows);
        scatter_[j * d + i] = scatter_[i * d + j] = scatter_[i * d + j] + part;
      }
    }
  }
  const Real misfit = fit_noise();

  for (Index w = 0; w < padded; ++w) gradient[w] = decay_ * theta[w];
  const Real penalty = 0.5f * dot(theta, gradient, padded);
  Real* const deltas = deltas_.data();
  for (Index first = 0; first < rows_; first += kBlock) {
    const Index rows = std::min(kBlock, rows_ - first);
    Real* const own = block(first);
    weighted_sums(
        residuals(own), d, d, rows, [](Index) { return Real(0); },
        [d, precision = precision_.data()](Index o, Index u) { return precision[o * d + u]; },
        [to = deltas + layers_.back().first_delta * kStride, roots = root_weights(own)](
            Index o, Index i, Real sum) { to[o * kStride + i] = sum * roots[i]; });
    backward(theta, own, deltas, rows);
    for (std::size_t l = 0; l < layers_.size(); ++l) {
      const Layer& layer = layers_[l];
      add_cross_products(gradient + layer.first_weight, layer_inputs(own, l), layer.fan_in,
                         deltas + layer.first_delta * kStride, layer.units, rows);
    }
  }
  return misfit + penalty;
}

// A weight's derivative is its unit's delta times its input. So each block of the matrix sums pairs
// of deltas times pairs of inputs, and within one layer only a quarter of those differ.
void Objective::gather_normal_sums(const Real* theta, Real* block, Index rows) {
  const Layer& last = layers_.back();
  const Index d = outputs_, step = units_ * kStride;
  const Real* roots = root_weights(block);
  for (Index o = 0; o < d; ++o) {  // the deltas of each whitened output
    Real* own = &deltas_[o * step];
    for (Index u = 0; u < d; ++u) {
      const Real mix = whitener_[o * d + u];
      Real* column = own + (last.first_delta + u) * kStride;
      for (Index i = 0; i < rows; ++i) column[i] = mix * roots[i];
    }
    backward(theta, block, own, rows);
  }
  Real *sums = normal_sums_.data(), *inputs = input_pairs_.data(), *units = unit_pairs_.data();
  for (std::size_t l = 0; l < layers_.size(); ++l) {
    for (std::size_t k = 0; k <= l && k + 1 < layers_.size(); ++k) {
      const Layer &later = layers_[l], &earlier = layers_[k];
      const Index height = pair_count(later.fan_in, earlier.fan_in, k == l),
                  width = pair_count(later.units, earlier.units, k == l);
      multiply_pairs(inputs, layer_inputs(block, l), later.fan_in, layer_inputs(block, k),
                     earlier.fan_in, rows);
      multiply_pairs(units, &deltas_[later.first_delta * kStride], later.units,
                     &deltas_[earlier.first_delta * kStride], earlier.units, rows, d, step);
      add_cross_products(sums, inputs, height, units, width, rows);
      sums += height * width;
    }
  }
  // Among the output layer's own weights, the pairs of deltas are the precision on every row.
  multiply_pairs(inputs, layer_inputs(block, layers_.size() - 1), last.fan_in, roots, 1, rows);
  add_cross_products(sums, inputs, last.fan_in, inputs, last.fan_in, rows);
}

void Objective::normal_matrix(const Real* theta, Cholesky& matrix) {
  std::fill(normal_sums_.begin(), normal_sums_.end(), 0);
  for (Index first = 0; first < rows_; first += kBlock)
    gather_normal_sums(theta, block(first), std::min(kBlock, rows_ - first));

  const Real* sums = normal_sums_.data();
  for (std::size_t l = 0; l < layers_.size(); ++l) {
    for (std::size_t k = 0; k <= l; ++k) {
      const Layer &later = layers_[l], &earlier = layers_[k];
      const bool are_same = k == l, are_outputs = k + 1 == layers_.size();
      const Index height = pair_count(later.fan_in, earlier.fan_in, are_same);
      for (Index w = 0; w < later.weight_count(); ++w) {
        const Index u = w / later.fan_in, a = w % later.fan_in;
        Real* to = &matrix(later.first_weight + w, earlier.first_weight);
        for (Index v = 0; v < (are_same ? u + 1 : earlier.units); ++v) {
          const Real* own = sums + pair_place(u, v, earlier.units, are_same) * height;
          for (Index b = 0; b < (are_same && v == u ? a + 1 : earlier.fan_in); ++b, to += kChains) {
            *to = are_outputs ? precision_[u * outputs_ + v] * sums[a * later.fan_in + b]
                              : own[pair_place(a, b, earlier.fan_in, are_same)];
          }
        }
      }
      if (!are_outputs) sums += height * pair_count(later.units, earlier.units, are_same);
    }
  }
  for (Index w = weights_; w < whole_chains(weights_); ++w) {
    for (Index v = 0; v <= w; ++v) matrix(w, v) = 0;
  }
}

}  // namespace mlpselect::lanes
