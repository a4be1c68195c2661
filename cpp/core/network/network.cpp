#include "core/network/network.hpp"

#include "core/linalg/kernels.hpp"
#include "core/linalg/simd.hpp"

namespace mlpselect {

using namespace simd;

Network::Network(const std::vector<Index>& sizes, Activation activation) : activation_(activation) {
  Index weight = 0, value = 0, delta = 0;
  for (std::size_t l = 1; l < sizes.size(); ++l) {
    layers_.push_back({sizes[l - 1] + 1, sizes[l], weight, value, delta});
    weight += layers_.back().weight_count();
    value += sizes[l] + 1;
    delta += sizes[l];
  }
}

Columns Network::make_values(Index rows) const {
  Columns values(rows, output_layer().first_value + outputs());
  for (std::size_t l = 1; l < layers_.size(); ++l)
    values.fill_column(layers_[l].first_value - 1, 1);
  return values;
}

void Network::forward(const Vector& theta, In inputs, Out values, Index rows,
                      std::size_t first_layer) const {
  for (std::size_t l = first_layer; l < layers_.size(); ++l) {
    const Layer& layer = layers_[l];
    const Out sums = values.from(0, layer.first_value);
    assign_product(sums, layer_inputs(l, inputs, values), plain(layer.weights(theta)), rows,
                   layer.fan_in, layer.units);
    if (l + 1 == layers_.size()) break;
    for (Index j = 0; j < layer.units; ++j) {
      // The logistic function is (1 + tanh(x / 2)) / 2.
      auto unit = Eigen::ArrayXd::Map(sums.column(j), rows);
      if (activation_ == Activation::kLogistic) unit *= 0.5;
      apply_tanh(unit.data(), rows);
      if (activation_ == Activation::kLogistic) unit = 0.5 + 0.5 * unit;
    }
  }
}

void Network::backward(const Vector& theta, In values, Out deltas, Index rows) const {
  for (std::size_t l = layers_.size() - 1; l > 0; --l) {
    const Layer& next = layers_[l];
    const Layer& layer = layers_[l - 1];
    assign_product(deltas.from(0, layer.first_delta), deltas.from(0, next.first_delta),
                   transposed(next.weights(theta)), rows, next.units, layer.units);
    for (Index j = 0; j < layer.units; ++j) {
      double* delta = deltas.column(layer.first_delta + j);
      times_slope(delta, delta, values.column(layer.first_value + j), rows);
    }
  }
}

// The slope from the value z: 1 - z^2 for tanh, z - z^2 for the logistic function.
void Network::times_slope(double* out, const double* in, const double* values, Index rows) const {
  const bool is_tanh = activation_ == Activation::kTanh;
  for_packets(rows, [=](Index i) {
    const Packet z = load(values + i);
    store(out + i, multiply(load(in + i), multiply_subtract(z, z, is_tanh ? broadcast(1) : z)));
  });
}

void Network::backward_from_mix(const Vector& theta, In values, const Vector& mix,
                                const double* scale, Out deltas, Index rows) const {
  assign_product(deltas.from(0, output_layer().first_delta), {scale, 0}, {mix.data(), 0, 1}, rows,
                 1, outputs());
  backward(theta, values, deltas, rows);
}

void Network::add_gradient(In inputs, In values, In deltas, Index rows, Vector& gradient) const {
  for (std::size_t l = 0; l < layers_.size(); ++l) {
    const Layer& layer = layers_[l];
    add_cross_product(layer.weights(gradient), layer_inputs(l, inputs, values), layer.fan_in,
                      deltas.from(0, layer.first_delta), layer.units, rows);
  }
}

void Network::jacobian(In inputs, In values, In deltas, Index rows, Out jacobian) const {
  double* column = jacobian.data;
  for (std::size_t l = 0; l < layers_.size(); ++l) {
    const Layer& layer = layers_[l];
    const In from = layer_inputs(l, inputs, values);
    for (Index j = 0; j < layer.units; ++j) {
      const double* delta = deltas.column(layer.first_delta + j);
      for (Index a = 0; a < layer.fan_in; ++a, column += jacobian.stride) {
        for (Index i = 0; i < rows; i += kWidth) {
          store(column + i, multiply(load(from.column(a) + i), load(delta + i)));
        }
      }
    }
  }
}

void Network::row_jacobian(const Vector& theta, In inputs, In values, const Matrix& mix,
                           Matrix& jacobian) const {
  jacobian.resize(weight_count(), mix.rows());
  for (Index o = 0; o < mix.rows(); ++o) {
    // A unit's delta is also the derivative by its bias, where the layer before can find it.
    double* column = &jacobian(0, o);
    for (std::size_t l = layers_.size(); l-- > 0;) {
      const Layer& layer = layers_[l];
      const In from = layer_inputs(l, inputs, values);
      for (Index j = 0; j < layer.units; ++j) {
        double delta = 0;
        if (l + 1 == layers_.size()) {
          delta = mix(o, j);
        } else {
          const Layer& next = layers_[l + 1];
          for (Index k = 0; k < next.units; ++k) {
            delta += next.weights(theta).column(k)[j] *
                     column[next.first_weight + (k + 1) * next.fan_in - 1];
          }
          const double z = *values.column(layer.first_value + j);
          delta *= (activation_ == Activation::kTanh ? 1 : z) - z * z;
        }
        double* to = column + layer.first_weight + j * layer.fan_in;
        for (Index a = 0; a < layer.fan_in; ++a) to[a] = delta * *from.column(a);
      }
    }
  }
}

}  // namespace mlpselect
