#include "core/models/sampled/network.hpp"

#include "core/base/parallel.hpp"
#include "core/linalg/kernels.hpp"
#include "core/models/sampled/model.hpp"

namespace mlpselect::sampled {
namespace {

constexpr Index kPredictedRows = 8 * kPanel;

// The values of one draw after another on a block of rows.
class Forward {
 public:
  Forward(const Layout& layout, const Matrix& x)
      : layout_(layout), count_(x.rows()), rows_(whole_runs(count_)) {
    values_.push_back(Matrix::Ones(rows_, layout.inputs + 1));
    values_[0].topLeftCorner(count_, layout.inputs) = x;
    for (const Layer& layer : layout.layers)
      values_.push_back(Matrix::Ones(rows_, layer.units + 1));
    shortcut_.resize(rows_, layout.outputs);
  }

  // Rows x (means, then log scales).
  auto head(const double* weights) {
    for (std::size_t l = 0; l < layout_.layers.size(); ++l) {
      const Layer& layer = layout_.layers[l];
      assign_product(view(values_[l + 1]), view(values_[l]),
                     {weights + layer.first, layer.units, 1}, rows_, layer.sources + 1,
                     layer.units);
      if (l + 1 < layout_.layers.size())
        mlpselect::apply_tanh(values_[l + 1].data(), rows_ * layer.units);
    }
    const Index d = layout_.outputs;
    if (layout_.inputs > 0) {
      assign_product(view(shortcut_), view(values_[0]), {weights + layout_.shortcut, d, 1}, rows_,
                     layout_.inputs, d);
      values_.back().leftCols(d) += shortcut_;
    }
    return values_.back().topLeftCorner(count_, 2 * d).array();
  }

  // Adds one output's slopes at the draw last evaluated, without the shortcut's.
  void add_slopes(const double* weights, Index output, Matrix& total) {
    const Layer& last = layout_.layers.back();
    by_values_.resize(rows_, last.sources);
    for (Index a = 0; a < last.sources; ++a)
      by_values_.col(a).setConstant(weights[last.first + a * last.units + output]);
    for (std::size_t l = layout_.layers.size() - 1; l-- > 0;) {
      const Layer& layer = layout_.layers[l];
      by_sums_ = by_values_.array() * (1 - values_[l + 1].leftCols(layer.units).array().square());
      by_values_.resize(rows_, layer.sources);
      assign_product(view(by_values_), view(by_sums_), {weights + layer.first, 1, layer.units},
                     rows_, layer.units, layer.sources);
    }
    total += by_values_.topRows(count_);
  }

 private:
  const Layout& layout_;
  Index count_, rows_;
  std::vector<Matrix> values_;  // each with a column of ones
  Matrix shortcut_, by_values_, by_sums_;
};

// The scale matrix of r: the inverse of (I + T)'(I + T).
Matrix residual_scale(const Layout& layout, const double* weights) {
  const Index d = layout.outputs;
  Matrix root = Matrix::Identity(d, d);
  const double* coupling = weights + layout.coupling;
  for (Index j = 0; j < d; ++j) {
    for (Index k = 0; k < j; ++k) root.row(j) -= *coupling++ * root.row(k);
  }
  return root * root.transpose();
}

}  // namespace

Layout::Layout(Index inputs, const std::vector<Index>& hidden, Index outputs)
    : inputs(inputs), outputs(outputs) {
  Layer last{0, inputs, 0};
  for (size_t l = 0; l <= hidden.size(); ++l) {
    last = {last.end(), l ? last.units : inputs, l < hidden.size() ? hidden[l] : 2 * outputs};
    layers.push_back(last);
  }
  shortcut = last.end();
  coupling = shortcut + inputs * outputs;
  tail = coupling + outputs * (outputs - 1) / 2;
  size = tail + 1;
}

Layout layout_of(const Record& record, Index inputs, Index outputs) {
  std::vector<Index> hidden;
  for (const Record& units : record["hidden"].list()) {
    require(units.whole() > 0, "a layer has no units");
    hidden.push_back(units.whole());
  }
  return {inputs, hidden, outputs};
}

std::vector<Matrix> means(const Draws& draws, const Matrix& x) {
  std::vector<Matrix> result(draws.layout.outputs, Matrix(x.rows(), draws.weights.cols()));
  for (Index first = 0; first < x.rows(); first += kPredictedRows) {
    stop_if_interrupted();
    const Index rows = std::min(kPredictedRows, x.rows() - first);
    Forward forward(draws.layout, x.middleRows(first, rows));
    for (Index s = 0; s < draws.weights.cols(); ++s) {
      const auto head = forward.head(draws.weights.col(s).data());
      for (Index o = 0; o < draws.layout.outputs; ++o)
        result[o].col(s).segment(first, rows) = head.col(o);
    }
  }
  return result;
}

Moments moments(const Draws& draws, const Matrix& x) {
  const Index d = draws.layout.outputs, count = draws.weights.cols(), n = x.rows();
  Eigen::ArrayXXd mean = Eigen::ArrayXXd::Zero(n, d), squares = Eigen::ArrayXXd::Zero(n, d * d);
  Eigen::ArrayXXd noise = squares, scale, offset;
  Forward forward(draws.layout, x);
  for (Index s = 0; s < count; ++s) {
    stop_if_interrupted();
    const Matrix coupling = residual_scale(draws.layout, draws.weights.col(s).data());
    const auto head = forward.head(draws.weights.col(s).data());
    scale = (2 * head.rightCols(d).max(-kLogScaleLimit).min(kLogScaleLimit)).exp();
    for (Index j = 0; j < d; ++j)
      scale.col(j) = (scale.col(j) + draws.floors[j] * draws.floors[j]).sqrt();
    // Welford's update.
    offset = head.leftCols(d) - mean;
    const double share = 1 / static_cast<double>(s + 1);
    mean += share * offset;
    for (Index j = 0; j < d; ++j) {
      for (Index k = 0; k <= j; ++k) {
        squares.col(j * d + k) += (1 - share) * offset.col(j) * offset.col(k);
        noise.col(j * d + k) += coupling(j, k) * scale.col(j) * scale.col(k);
      }
    }
  }
  for (Index j = 0; j < d; ++j) {
    for (Index k = 0; k < j; ++k) {
      squares.col(k * d + j) = squares.col(j * d + k);
      noise.col(k * d + j) = noise.col(j * d + k);
    }
  }
  return {mean, squares / static_cast<double>(count), noise / static_cast<double>(count)};
}

namespace {

// All the draws, as one member.
class Ensemble final : public Member {
 public:
  Ensemble(const Record& record, Inputs own_inputs)
      : Member(std::move(own_inputs), covariance_in(record)),
        record_(record),
        ramps_(record["ramps"], inputs->width()),
        draws_{layout_of(record, inputs->width() + ramps_.count(), outputs()),
               {},
               record["floors"].vector(outputs())} {
    draws_.weights = record["draws"].matrix(Record::kAny, draws_.layout.size).transpose();
    require(draws_.weights.cols() > 0, "a sampled network has no draws");
  }

  Matrix means(const Matrix& z) const override {
    const std::vector<Matrix> each = sampled::means(draws_, with_ramps(z, ramps_));
    Matrix result(z.rows(), outputs());
    for (Index o = 0; o < outputs(); ++o)
      result.col(o) = each[o] * Vector::Constant(each[o].cols(), 1.0 / each[o].cols());
    return result;
  }

  Moments moments(const Matrix& z) const override {
    return sampled::moments(draws_, with_ramps(z, ramps_));
  }

  std::vector<Matrix> slopes(const Matrix& own) const override {
    const Matrix z = with_ramps(own, ramps_), of_ramps = ramps_.slopes(own);
    const Layout& layout = draws_.layout;
    std::vector<Matrix> result(outputs(), Matrix::Zero(z.rows(), z.cols()));
    Forward forward(layout, z);
    for (const auto& weights : draws_.weights.colwise()) {
      forward.head(weights.data());
      for (Index o = 0; o < outputs(); ++o) forward.add_slopes(weights.data(), o, result[o]);
    }
    const Vector shortcut =
        draws_.weights.middleRows(layout.shortcut, z.cols() * outputs()).rowwise().sum();
    for (Index o = 0; o < outputs(); ++o) {
      result[o].rowwise() += shortcut(Eigen::seqN(o, z.cols(), outputs())).transpose();
      result[o] /= static_cast<double>(draws_.weights.cols());
      for (Index r = 0; r < ramps_.count(); ++r)
        result[o].col(ramps_.owner(r)) +=
            result[o].col(own.cols() + r).cwiseProduct(of_ramps.col(r));
      result[o].conservativeResize(Eigen::NoChange, own.cols());
    }
    return result;
  }

  std::vector<Matrix> deviations(const Matrix& z, Index count, Random& random) const override {
    IndexVector chosen(count);
    for (Index& draw : chosen) draw = random.below(draws_.weights.cols());
    std::vector<Matrix> result(outputs(), Matrix(z.rows(), count));
    for (Index first = 0; first < z.rows(); first += kPredictedRows) {
      const Index rows = std::min(kPredictedRows, z.rows() - first);
      const std::vector<Matrix> each =
          sampled::means(draws_, with_ramps(z.middleRows(first, rows), ramps_));
      for (Index o = 0; o < outputs(); ++o)
        result[o].middleRows(first, rows) =
            each[o](all, chosen).colwise() - Vector(each[o].rowwise().mean());
    }
    return result;
  }

  Record record() const override { return record_; }
  bool has_varying_noise() const override { return true; }

 private:
  Record record_;
  Ramps ramps_;
  Draws draws_;
};

}  // namespace

Matrix with_ramps(const Matrix& z, const Ramps& ramps) {
  Matrix both(z.rows(), z.cols() + ramps.count());
  both << z, ramps.values(z);
  return both;
}

std::shared_ptr<const Member> read(const Record& record, Inputs inputs) {
  return std::make_shared<Ensemble>(record, std::move(inputs));
}

}  // namespace mlpselect::sampled
