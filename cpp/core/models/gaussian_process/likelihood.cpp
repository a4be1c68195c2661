#include "core/models/gaussian_process/likelihood.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/parallel.hpp"
#include "core/linalg/kernels.hpp"

namespace mlpselect::gaussian_process {
namespace {

// Copies the lower triangle into the upper one. The runs on the diagonal are whole already.
void mirror(Matrix& square) {
  for (Index first = 0; first < square.cols(); first += kRun) {
    for (Index below = first + kRun; below < square.cols(); below += kRun)
      square.block<kRun, kRun>(first, below) = square.block<kRun, kRun>(below, first).transpose();
  }
}

}  // namespace

Likelihood::Likelihood(Observations rows, const Form& form)
    : rows_(std::move(rows)),
      count_(rows_.y.size()),
      padded_(whole_runs(count_)),
      kernel_(Vector::Zero(form.size()), form),
      pieces_(form.pieces(rows_.x)),
      square_(padded_square(count_)),
      scratch_(square_),
      factor_(count_),
      alpha_(Vector::Zero(padded_)) {
  decays_[0] = square_;
  if (form.is_curved()) decays_[1] = rough_ = square_;
}

double Likelihood::evaluate(const Vector& logs) {
  kernel_ = Kernel(logs, kernel_.form);
  scaled_ = kernel_.from_pieces(pieces_);
  noise_ = kernel_.noise_of(rows_.weights);
  kernel_.fill_lower(square_, scaled_, count_,
                     {{view(decays_[0]), view(decays_[1])}, view(rough_)});
  if (!factor_.factorise(square_, noise_)) return kInfinity;
  Vector alpha = rows_.y;
  factor_.solve(alpha);
  alpha_.head(count_) = alpha;
  const double value = (rows_.y.dot(alpha) + factor_.log_determinant()) / 2;
  return std::isfinite(value) ? value : kInfinity;
}

// inverse(K) = U U', where U = inverse(L') is upper triangular.
void Likelihood::invert() {
  scratch_.setZero();
  scratch_.diagonal().setOnes();
  const Out upper = view(scratch_);
  for (Index first = 0; first < padded_; first += kPanel) {
    const Index height = std::min(kPanel, padded_ - first);
    factor_.whiten(upper.from(first, 0), height, first);
    assign_product(view(square_).from(first, 0), upper.from(first, first),
                   transposed(In(upper.from(0, first))), height, padded_ - first, first + height);
  }
}

Matrix Likelihood::times(const Matrix& square, const Matrix& columns) const {
  Matrix result(padded_, columns.cols());
  stop_if_interrupted();
  assign_product(view(result), view(square), plain(view(columns)), padded_, count_, columns.cols());
  return result;
}

// Each entry is trace(W dK) / 2, with W = inverse(K) - alpha alpha'.
Vector Likelihood::gradient() {
  const Form& form = kernel_.form;
  const Index p = form.inputs, features = kernel_.features();
  invert();
  for (Index j = 0; j < padded_; ++j) {
    const Index first = j / kRun * kRun;
    square_.col(j).segment(first, padded_ - first) -= alpha_[j] * alpha_.tail(padded_ - first);
  }
  mirror(square_);

  // By the rows' coordinates. A distance term gives -sum_j W_ij G_ij (z_i - z_j), for decays G.
  Matrix by_coordinates(padded_, kernel_.coordinates()), columns = Matrix::Ones(padded_, p + 1);
  for (Index t = 0; t < form.terms(); ++t) {
    mirror(decays_[t]);
    scratch_ = square_.cwiseProduct(decays_[t]);
    scratch_.diagonal().setZero();  // it cancels, and without noise it would take the digits along
    const auto z = columns.leftCols(p) = scaled_.block(0, t * p, padded_, p);
    const Matrix sums = times(scratch_, columns);
    by_coordinates.middleCols(t * p, p) = sums.leftCols(p) - sums.col(p).asDiagonal() * z;
  }
  Vector gradient = Vector::Zero(form.size());
  double of_others = 0;  // trace(W K) over the terms that only a curved process has
  if (form.is_curved()) {
    by_coordinates.rightCols(features) = times(square_, scaled_.rightCols(features));
    mirror(rough_);
    gradient[form.signal(1)] = square_.cwiseProduct(rough_).sum();
    of_others =
        gradient[form.signal(1)] + by_coordinates.topRightCorner(count_, features)
                                       .cwiseProduct(scaled_.topRightCorner(count_, features))
                                       .sum();
  }
  for (const Kernel::Summand& each : kernel_.summands) {
    const double slope =
        each.weight * by_coordinates.col(each.coordinate).head(count_).dot(pieces_.col(each.piece));
    gradient[each.log] += each.power * slope;
    if (each.height >= 0) gradient[each.height] += slope;
  }

  // The signal's part of K is K less the rest, and trace(W K) = rows - y' alpha.
  const auto alpha = alpha_.head(count_);
  const Vector diagonal = square_.diagonal().head(count_);
  Vector ones = Vector::Ones(count_);
  factor_.solve(ones);
  const double of_noise = kernel_.noise_variance * diagonal.cwiseQuotient(rows_.weights).sum();
  const double of_constant = form.constant_variance * (ones.sum() - alpha.sum() * alpha.sum() +
                                                       Kernel::kJitter * diagonal.sum());
  gradient[form.signal(0)] =
      static_cast<double>(count_) - rows_.y.dot(alpha) - of_noise - of_constant - of_others;
  gradient[form.noise()] = of_noise;
  return gradient;
}

Matrix Likelihood::information() {
  const Form& form = kernel_.form;
  const Index p = form.inputs, pieces = pieces_.cols(), size = form.size();
  const auto alpha = alpha_.head(count_);
  const auto z = scaled_.topRows(count_);
  Matrix u = Matrix::Zero(count_, size);
  const auto add = [&](const Kernel::Summand& each, const Vector& change) {
    u.col(each.log) += each.power * each.weight * change;
    if (each.height >= 0) u.col(each.height) += each.weight * change;
  };

  // Moving the coordinate z by v gives -sum_j G_ij alpha_j (z_i - z_j) (v_i - v_j), which expands
  // into four products with the decays G.
  Matrix columns(count_, 2 * pieces + p + 1);
  columns.leftCols(pieces) = alpha.asDiagonal() * pieces_;
  columns.rightCols(1) = alpha;
  for (Index t = 0; t < form.terms(); ++t) {
    const Kernel::Summand* own = kernel_.summands.data() + t * pieces;
    for (Index b = 0; b < pieces; ++b)
      columns.col(pieces + b) = columns.col(b).cwiseProduct(z.col(own[b].coordinate));
    columns.middleCols(2 * pieces, p) = alpha.asDiagonal() * z.middleCols(t * p, p);
    const Eigen::ArrayXXd sums = times(decays_[t], columns).topRows(count_);
    for (Index b = 0; b < pieces; ++b) {
      const auto at = z.col(own[b].coordinate).array();
      add(own[b], at * sums.col(b) - sums.col(pieces + b) +
                      pieces_.col(b).array() * (sums.col(2 * pieces + own[b].coordinate - t * p) -
                                                at * sums.col(2 * pieces + p)));
    }
  }
  Vector rest = form.constant_variance * alpha.sum() + noise_.array() * alpha.array();
  if (form.is_curved()) {
    for (std::size_t s = 2 * pieces; s < kernel_.summands.size(); ++s) {
      const Kernel::Summand& each = kernel_.summands[s];
      const auto feature = z.col(each.coordinate);
      const auto piece = pieces_.col(each.piece);
      add(each, piece * feature.dot(alpha) + feature * piece.dot(alpha));
      rest += each.weight * piece * feature.dot(alpha);
    }
    u.col(form.signal(1)) = 2 * times(rough_, alpha_).topRows(count_);
    rest += u.col(form.signal(1)) / 2;
  }
  u.col(form.signal(0)) = 2 * (rows_.y - rest);
  u.col(form.noise()) = 2 * kernel_.noise_variance * alpha.cwiseQuotient(rows_.weights);

  Matrix across = Matrix::Zero(column_stride(size), padded_);
  across.topLeftCorner(size, count_) = u.transpose();
  factor_.whiten(view(across), whole_runs(size));
  const Matrix whitened = across.transpose();
  Matrix information = padded_square(size);
  add_lower_cross_product(view(information), view(whitened), view(whitened), size, padded_);
  return information / 2;
}

}  // namespace mlpselect::gaussian_process
