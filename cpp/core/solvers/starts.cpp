#include "core/solvers/starts.hpp"

namespace mlpselect {
namespace {

constexpr double kLeastSteepness = 0.3;
constexpr double kSteepnessRange = 3;
constexpr double kRedrawnSteepness = 1.5;  // beside that of a new network's units
constexpr double kBiasScale = 1;
constexpr double kOutputScale = 0.1;
constexpr double kRedrawnOutputScale = 0.3;
constexpr double kVarianceAlong = 0.02;
constexpr double kVarianceAcross = 0.5;

// Gentle units suit smooth tables and steep ones suit the others, so each start draws a scale.
double random_steepness(Random& random) {
  return kLeastSteepness * std::pow(kSteepnessRange, random.uniform());
}

void draw_unit(const Layer& layer, Index unit, double steepness, Vector& theta, Random& random) {
  double* weights = layer.weights(theta).column(unit);
  const Index inputs = layer.fan_in - 1;
  for (Index a = 0; a < inputs; ++a) weights[a] = steepness * random.normal() / std::sqrt(inputs);
  weights[inputs] = steepness * kBiasScale * random.normal();
}

// A logistic unit is a tanh unit stretched twofold both ways.
double stretch(const Network& network) { return network.activation() == Activation::kTanh ? 1 : 2; }

}  // namespace

Vector random_weights(const Network& network, Random& random) {
  Vector theta(network.weight_count());
  const double steepness = stretch(network) * random_steepness(random);
  for (const Layer& layer : network.layers()) {
    const bool is_output = &layer == &network.output_layer();
    for (Index j = 0; j < layer.units; ++j) {
      draw_unit(layer, j, is_output ? kOutputScale : steepness, theta, random);
    }
  }
  return theta;
}

void redraw_unit(const Network& network, Vector& theta, Random& random) {
  const auto& layers = network.layers();
  Index unit = random.below(network.output_layer().first_delta);
  std::size_t l = 0;
  for (; unit >= layers[l].units; ++l) unit -= layers[l].units;
  draw_unit(layers[l], unit, kRedrawnSteepness * stretch(network) * random_steepness(random), theta,
            random);
  for (Index k = 0; k < layers[l + 1].units; ++k) {
    layers[l + 1].weights(theta).column(k)[unit] = kRedrawnOutputScale * random.normal();
  }
}

Vector grown_weights(const Network& network, const Network& smaller, const Vector& theta,
                     Random& random) {
  Vector grown(network.weight_count());
  const double steepness = kRedrawnSteepness * stretch(network) * random_steepness(random);
  for (std::size_t l = 0; l < network.layers().size(); ++l) {
    const Layer &layer = network.layers()[l], &old = smaller.layers()[l];
    for (Index j = old.units; j < layer.units; ++j) draw_unit(layer, j, steepness, grown, random);
    for (Index j = 0; j < old.units; ++j) {
      const double* from = old.weights(theta).column(j);
      double* to = layer.weights(grown).column(j);
      for (Index a = 0; a + 1 < layer.fan_in; ++a)
        to[a] = a + 1 < old.fan_in ? from[a] : kOutputScale * random.normal();
      to[layer.fan_in - 1] = from[old.fan_in - 1];
    }
  }
  return grown;
}

Matrix leaning_covariance(Index outputs, Random& random) {
  Vector direction(outputs);
  for (double& entry : direction) entry = random.normal();
  direction.normalize();
  const Matrix along = direction.lazyProduct(direction.transpose());
  return kVarianceAlong * along + kVarianceAcross * (Matrix::Identity(outputs, outputs) - along);
}

}  // namespace mlpselect
