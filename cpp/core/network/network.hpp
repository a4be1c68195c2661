// A feed-forward network with a linear output layer, evaluated on one block of rows at a time.
#pragma once

#include <vector>

#include "core/linalg/columns.hpp"

namespace mlpselect {

enum class Activation { kTanh, kLogistic };

// theta holds layer after layer and, within a layer, unit after unit: its weights, then its bias.
struct Layer {
  Index fan_in;  // counts the constant 1 that the bias multiplies
  Index units;
  Index first_weight;  // in theta
  Index first_value;   // among a block's unit values, where each layer is followed by a 1
  Index first_delta;   // among a block's deltas

  Index weight_count() const { return fan_in * units; }
  In weights(const Vector& theta) const { return {theta.data() + first_weight, fan_in}; }
  Out weights(Vector& theta) const { return {theta.data() + first_weight, fan_in}; }
};

class Network {
 public:
  // sizes = inputs, hidden widths (perhaps none), outputs.
  Network(const std::vector<Index>& sizes, Activation activation);

  const std::vector<Layer>& layers() const { return layers_; }
  const Layer& output_layer() const { return layers_.back(); }
  Activation activation() const { return activation_; }
  bool is_linear() const { return layers_.size() == 1; }
  Index inputs() const { return layers_.front().fan_in - 1; }
  Index outputs() const { return output_layer().units; }
  Index units() const { return output_layer().first_delta + outputs(); }
  Index weight_count() const { return output_layer().first_weight + output_layer().weight_count(); }

  // Room for every unit's value on every row.
  Columns make_values(Index rows) const;

  // What layer l reads: the table's inputs, or the values of the layer before.
  In layer_inputs(std::size_t l, In inputs, In values) const {
    return l == 0 ? inputs : values.from(0, layers_[l - 1].first_value);
  }

  // The layers before `first_layer` keep the values they have.
  void forward(const Vector& theta, In inputs, Out values, Index rows,
               std::size_t first_layer = 0) const;

  // A unit's delta is the derivative of some scalar by the unit's weighted sum.
  // Given the output layer's deltas, fills in all the others.
  void backward(const Vector& theta, In values, Out deltas, Index rows) const;

  // out = in * the slope of a hidden unit with these values.
  void times_slope(double* out, const double* in, const double* values, Index rows) const;

  // The deltas of scale[row] * mix . outputs.
  void backward_from_mix(const Vector& theta, In values, const Vector& mix, const double* scale,
                         Out deltas, Index rows) const;

  // The scalar's derivatives by theta: summed over the rows, or one row each.
  void add_gradient(In inputs, In values, In deltas, Index rows, Vector& gradient) const;
  void jacobian(In inputs, In values, In deltas, Index rows, Out jacobian) const;

  // For one row: column o is the derivative of mix.row(o) . outputs.
  void row_jacobian(const Vector& theta, In inputs, In values, const Matrix& mix,
                    Matrix& jacobian) const;

 private:
  std::vector<Layer> layers_;
  Activation activation_;
};

}  // namespace mlpselect
