#include "core/network/normal_matrix.hpp"

#include "core/base/parallel.hpp"
#include "core/linalg/cholesky.hpp"
#include "core/linalg/kernels.hpp"
#include "core/linalg/simd.hpp"

namespace mlpselect {
namespace {

// Input pairs are made a few at a time, to stay in the first cache, and unit pairs in the second.
constexpr Index kInputPairsAtOnce = 8;
constexpr Index kUnitPairsAtOnce = 120;

std::vector<std::pair<Index, Index>> all_pairs(Index first, Index second, bool unordered) {
  std::vector<std::pair<Index, Index>> pairs;
  pairs.reserve(first * second);
  for (Index a = 0; a < first; ++a) {
    for (Index b = unordered ? a : 0; b < second; ++b) pairs.emplace_back(a, b);
  }
  return pairs;
}

// out = the sum of a * b, row by row, over `terms` pairs of columns that lie `gap` apart.
template <class Scalar>
void multiply_columns(Scalar* out, const Scalar* a, const Scalar* b, Index rows, Index terms = 1,
                      Index gap = 0) {
  using namespace simd;
  for_packets<Scalar>(rows, [=](Index i) { store(out + i, multiply(load(a + i), load(b + i))); });
  for (Index term = 1; term < terms; ++term) {
    a += gap;
    b += gap;
    for_packets<Scalar>(rows, [=](Index i) {
      store(out + i, multiply_add(load(a + i), load(b + i), load(out + i)));
    });
  }
}

}  // namespace

NormalMatrix::NormalMatrix(const Problem& problem)
    : network_(problem.network),
      top_(network_.layers().end()[network_.is_linear() ? -1 : -2]),
      constants_(network_.outputs(), network_.units() - top_.first_delta),
      matrix_(padded_square(network_.weight_count())) {
  const auto& layers = network_.layers();
  Index most_unit_pairs = 0;
  for (std::size_t l = 0; l < layers.size(); ++l) {
    const bool uses_slopes = l + 2 >= layers.size() && !problem.table->has_gaps;
    const auto units = [&](std::size_t of) {
      return uses_slopes && of + 1 == layers.size() ? 1 : layers[of].units;
    };
    for (std::size_t m = l; m < layers.size(); ++m) {
      LayerPair pair{l,
                     m,
                     uses_slopes,
                     all_pairs(layers[l].fan_in, layers[m].fan_in, l == m),
                     all_pairs(units(l), units(m), l == m),
                     Matrix()};
      pair.sums.resize(pair.inputs.size(), pair.units.size());
      most_unit_pairs = std::max(most_unit_pairs, pair.sums.cols());
      layer_pairs_.push_back(std::move(pair));
    }
  }
  const Columns& shape = problem.table->row_weights;
  if (!layer_pairs_.front().uses_slopes) {
    deltas_ = shape.scratch(network_.units() * network_.outputs());
  }
  slopes_ = shape.scratch(constants_.cols() - network_.outputs() + 1);
  product_columns_ = kInputPairsAtOnce + std::min(kUnitPairsAtOnce, most_unit_pairs);
}

const Matrix& NormalMatrix::build(const Objective& objective, const Point& point) {
  return build_in<double>(objective, point);
}

const Matrix& NormalMatrix::build_rounded(const Objective& objective, const Point& point) {
  return build_in<float>(objective, point);
}

NormalMatrix::Block<double> NormalMatrix::block_in(double, In inputs, In values, Index rows) {
  products_.resize(slopes_.rows(), product_columns_);
  const Out products = view(products_);
  return {inputs,        values,   view(slopes_),
          view(deltas_), products, products.from(0, kInputPairsAtOnce),
          rows};
}

NormalMatrix::Block<float> NormalMatrix::block_in(float, In inputs, In values, Index rows) {
  const Index input_columns = network_.inputs() + 1,
              value_columns = network_.output_layer().first_value;
  if (rounded_.size() == 0) {
    rounded_.setZero(
        whole_lines<float>(rows) | kLine<float>,
        product_columns_ + input_columns + value_columns + slopes_.cols() + deltas_.cols());
  }
  const View<float> room = view(rounded_);
  Index used = product_columns_;
  const auto rounded = [&](In from, Index columns) {
    for (Index j = 0; j < columns; ++j) {
      Eigen::VectorXf::Map(room.column(used + j), rows) =
          Vector::Map(from.column(j), rows).cast<float>();
    }
    return room.from(0, std::exchange(used, used + columns));
  };
  return {rounded(inputs, input_columns),
          rounded(values, value_columns),
          rounded(view(slopes_), slopes_.cols()),
          rounded(view(deltas_), deltas_.cols()),
          room,
          room.from(0, kInputPairsAtOnce),
          whole_lines<float>(rows)};
}

template <class Scalar>
const Matrix& NormalMatrix::build_in(const Objective& objective, const Point& point) {
  const Columns& row_weights = objective.row_weights_at(point);
  const Index rows = row_weights.block_rows();
  for (LayerPair& pair : layer_pairs_) pair.sums.setZero();
  for (Index b = 0; b < row_weights.blocks(); ++b) {
    const In values = point.unit_values.block(b);
    find_slopes(values, row_weights.block(b).data, rows);
    for (Index o = 0; deltas_.size() > 0 && o < network_.outputs(); ++o) {
      objective.whitened_deltas(point, b, o, slopes_.rightCols(1).data(),
                                view(deltas_).from(0, o * network_.units()));
    }
    const auto block = block_in(Scalar(), objective.table().inputs.block(b), values, rows);
    for (LayerPair& pair : layer_pairs_) add_block(pair, block);
  }
  find_constants(point);
  for (const LayerPair& pair : layer_pairs_) spread(pair);
  return matrix_;
}

void NormalMatrix::find_slopes(In values, const double* row_weights, Index rows) {
  const Index hidden = slopes_.cols() - 1;
  slopes_.col(hidden).head(rows) = Vector::Map(row_weights, rows).cwiseSqrt();
  for (Index j = 0; j < hidden; ++j) {
    network_.times_slope(&slopes_(0, j), &slopes_(0, hidden), values.column(top_.first_value + j),
                         rows);
  }
}

void NormalMatrix::find_constants(const Point& point) {
  const Index d = network_.outputs(), hidden = constants_.cols() - d;
  const Layer& output = network_.output_layer();
  const auto outgoing =
      Matrix::Map(output.weights(point.theta).data, output.fan_in, d).topRows(hidden);
  constants_.leftCols(hidden) = point.noise.whitener().lazyProduct(outgoing.transpose());
  constants_.rightCols(d) = point.noise.whitener();
}

template <class Scalar>
void NormalMatrix::add_block(LayerPair& pair, const Block<Scalar>& block) {
  const auto deltas_of = [&](std::size_t l) {
    const Index first = network_.layers()[l].first_delta;
    return pair.uses_slopes ? block.slopes.from(0, first - top_.first_delta)
                            : block.deltas.from(0, first);
  };
  const auto inputs_of = [&](std::size_t l) {
    return l == 0 ? block.inputs : block.values.from(0, network_.layers()[l - 1].first_value);
  };
  const auto first_inputs = inputs_of(pair.first), second_inputs = inputs_of(pair.second);
  const auto first_deltas = deltas_of(pair.first), second_deltas = deltas_of(pair.second);
  const auto input_products = block.input_products, unit_products = block.unit_products;
  const Index rows = block.rows;

  for (Index u = 0; u < pair.sums.cols(); u += kUnitPairsAtOnce) {
    stop_if_interrupted();
    const Index unit_pairs = std::min(kUnitPairsAtOnce, pair.sums.cols() - u);
    for (Index c = 0; c < unit_pairs; ++c) {
      const auto [j, k] = pair.units[u + c];
      multiply_columns(unit_products.column(c), first_deltas.column(j), second_deltas.column(k),
                       rows, pair.uses_slopes ? 1 : network_.outputs(),
                       network_.units() * block.deltas.stride);
    }
    for (Index i = 0; i < pair.sums.rows(); i += kInputPairsAtOnce) {
      const Index input_pairs = std::min(kInputPairsAtOnce, pair.sums.rows() - i);
      for (Index c = 0; c < input_pairs; ++c) {
        const auto [a, b] = pair.inputs[i + c];
        multiply_columns(input_products.column(c), first_inputs.column(a), second_inputs.column(b),
                         rows);
      }
      add_cross_product(view(pair.sums).from(i, u), input_products, input_pairs, unit_products,
                        unit_pairs, rows);
    }
  }
}

void NormalMatrix::spread(const LayerPair& pair) {
  const Layer& first = network_.layers()[pair.first];
  const Layer& second = network_.layers()[pair.second];
  const bool same_layer = pair.first == pair.second;
  const auto is_shared = [&](const Layer& layer) {
    return pair.uses_slopes && &layer == &network_.output_layer();
  };
  Index column = 0;
  for (Index j = 0; j < first.units; ++j) {
    for (Index k = same_layer ? j : 0; k < second.units; ++k) {
      const double* sum = &pair.sums(0, is_shared(first) ? 0 : is_shared(second) ? j : column++);
      const double scale =
          !pair.uses_slopes ? 1
                            : constants_.col(first.first_delta + j - top_.first_delta)
                                  .dot(constants_.col(second.first_delta + k - top_.first_delta));
      const Out block = view(matrix_).from(second.first_weight + k * second.fan_in,
                                           first.first_weight + j * first.fan_in);
      for (const auto& [a, b] : pair.inputs) {
        const double entry = scale * *sum++;
        block.column(a)[b] = entry;
        if (same_layer) block.column(b)[a] = entry;
      }
    }
  }
}

Index NormalMatrix::operations_per_row() const {
  Index operations = 0;
  for (const LayerPair& pair : layer_pairs_) operations += 2 * pair.sums.size();
  return operations;
}

}  // namespace mlpselect
