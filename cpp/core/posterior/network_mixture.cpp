#include "core/posterior/network_mixture.hpp"

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/kernels/simd.hpp"
#include "core/posterior/prediction.hpp"

namespace mlpselect {
namespace {

// Few enough that all the units' values stay in cache.
constexpr Index kRowsAtOnce = 8 * kPanel;

// Fills the first columns of z. Its rows past `rows` keep what they hold, which nobody reads.
void standardise(const Scaling& scaling, const NewRows& x, Index first, Index rows, Matrix& z) {
  for (Index j = 0; j < scaling.columns.size(); ++j) {
    const auto column = x.col(scaling.columns[j]).segment(first, rows).array();
    z.col(j).head(rows) = (column - scaling.centre[j]) * (1 / scaling.scale[j]);
  }
}

// Of one output, whose values have a column for each member.
void average(const NetworkMixture& mixture, Index output, In values, Index rows, double* means) {
  using namespace simd;
  const auto& members = mixture.members;
  for (Index i = 0; i < rows; i += kWidth) {
    Packet mean = broadcast(0);
    for (std::size_t m = 0; m < members.size(); ++m)
      mean = multiply_add(broadcast(members[m].share), load(values.column(m) + i), mean);
    store(means + i, mean);
  }
  for (Index round = 0; round < mixture.rounds; ++round) {
    const Packet one = broadcast(1), per_reach = broadcast(1 / mixture.reach[output]);
    for (Index i = 0; i < rows; i += kWidth) {
      Packet total = broadcast(0), weight = total;
      for (std::size_t m = 0; m < members.size(); ++m) {
        const Packet value = load(values.column(m) + i);
        const Packet offset = eigen::pabs(multiply(subtract(value, load(means + i)), per_reach));
        // hypot(1, offset), which is the offset itself long before its square overflows.
        const Packet tame = eigen::pmin(offset, broadcast(1e150));
        const Packet distance = eigen::pmax(eigen::psqrt(multiply_add(tame, tame, one)), offset);
        const Packet pull = divide(broadcast(members[m].share), distance);
        total = multiply_add(pull, value, total);
        weight = add(weight, pull);
      }
      store(means + i, divide(total, weight));
    }
  }
}

}  // namespace

RowMatrix NetworkMixture::centre(const NewRows& x) const {
  const Index d = outputs(), count = members.size();
  const Index height = column_stride(std::min(x.rows(), kRowsAtOnce));
  Index widest = 0;
  for (const Member& member : members)
    widest = std::max(widest, member.network.output_layer().first_value + d);
  std::vector<Matrix> inputs;
  for (const Scaling& scaling : scalings)
    inputs.push_back(Matrix::Ones(height, scaling.columns.size() + 1));
  Matrix units(height, widest), values(height, d * count);
  Vector means(height);
  RowMatrix result(x.rows(), d);

  for (Index first = 0; first < x.rows(); first += kRowsAtOnce) {
    const Index rows = std::min(kRowsAtOnce, x.rows() - first), padded = whole_runs(rows);
    for (std::size_t s = 0; s < scalings.size(); ++s)
      standardise(scalings[s], x, first, rows, inputs[s]);
    for (Index m = 0; m < count; ++m) {
      const auto& [scaling, network, theta, share] = members[m];
      for (std::size_t l = 1; l < network.layers().size(); ++l)
        units.col(network.layers()[l].first_value - 1).setOnes();
      network.forward(theta, view(inputs[scaling]), view(units), padded);
      for (Index o = 0; o < d; ++o) {
        values.col(o * count + m).head(padded) =
            units.col(network.output_layer().first_value + o).head(padded);
      }
    }
    for (Index o = 0; o < d; ++o) {
      average(*this, o, view(values).from(0, o * count), padded, means.data());
      result.col(o).segment(first, rows) = means.head(rows);
    }
  }
  return result;
}

RowMatrix NetworkMixture::covariance(const NewRows& x, const RowMatrix& centre,
                                     const std::vector<Posterior>& posteriors) const {
  const Index d = outputs();
  RowMatrix result = RowMatrix::Zero(x.rows(), d * d);
  for (std::size_t m = 0; m < members.size(); ++m) {
    const auto& [scaling, network, theta, share] = members[m];
    Predictions predict(network, theta, posteriors[m].factor, posteriors[m].prior_variances);
    for (Index first = 0; first < x.rows(); first += kRowsAtOnce) {
      const Index rows = std::min(kRowsAtOnce, x.rows() - first);
      Matrix z(rows, network.inputs());
      standardise(scalings[scaling], x, first, rows, z);
      const auto [means, covariances] = predict(z);
      const Matrix offsets = means - centre.middleRows(first, rows);
      auto part = result.middleRows(first, rows);
      for (Index i = 0; i < rows; ++i) {
        for (Index o = 0; o < d; ++o) {
          for (Index p = 0; p < d; ++p)
            part(i, o * d + p) +=
                share * (covariances(o * d + p, i) + offsets(i, o) * offsets(i, p));
        }
      }
    }
  }
  return result;
}

}  // namespace mlpselect
