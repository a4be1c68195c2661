#include "core/network/noise_response.hpp"

#include "core/base/parallel.hpp"
#include "core/linalg/kernels.hpp"

namespace mlpselect {
namespace {

// C costs a pass over the rows for each pair of outputs. Past this many it is taken as zero.
constexpr Index kMostCoupledOutputs = 24;

}  // namespace

RowLoss::RowLoss(const NoiseLaw& law, Index outputs, double r) : value(r / 2), slope(1), bend(0) {
  if (!law.is_student()) return;
  const double v = law.freedom, d = outputs;
  value = (v + d) / 2 * std::log1p(r / v);
  slope = (v + d) / (v + r);
  bend = slope / (v + r);
}

NoiseResponse::NoiseResponse(Objective& objective, const Point& point) {
  const Matrix& whitener = point.noise.whitener();
  const Index d = whitener.rows();
  const double m = objective.total_weight();
  whitened_ = whitener.lazyProduct(point.residuals.to_matrix().transpose());
  const Matrix half = whitener.lazyProduct(point.noise.scatter());
  mean_scatter_ = half.lazyProduct(whitener.transpose()) / m;
  if (objective.noise.is_known()) return;

  // K X = (m/2) X - the sum of w bend (e' X e) e e' / 2. Taking the residuals' directions as
  // evenly spread turns that sum into c (X + tr(X) I / 2), which is exact for one output.
  double c = 0;
  for (Index i = 0; objective.noise.is_student() && i < whitened_.cols(); ++i) {
    const double r = whitened_.col(i).squaredNorm();
    c +=
        objective.row_weights()(i, 0) * RowLoss(objective.noise, d, r).bend * r * r / (d * (d + 2));
  }
  scale_ = 1 / (m / 2 - c);
  trace_scale_ = scale_ * c / (m - c * (d + 2));
  if (d <= kMostCoupledOutputs) find_coupling(objective, point);
}

// C_ab = the sum of w J' (slope (E_ab + E_ba) e / 2 - bend e_a e_b e), with J whitened.
void NoiseResponse::find_coupling(Objective& objective, const Point& point) {
  const Matrix& whitener = point.noise.whitener();
  const Index d = whitener.rows(), n = whitened_.cols();
  coupling_ = Matrix::Zero(column_stride(point.theta.size()), d * d);
  Columns bent(objective.noise.is_student() ? n : 0, d);
  Vector entry, from_bend;
  for (Index a = 0; a < d; ++a) {
    for (Index b = 0; b <= a; ++b) {
      stop_if_interrupted();
      const Matrix half = whitener.row(a).transpose().lazyProduct(whitener.row(b)) / 2;
      objective.pull_back(point, point.noise.weighted_residuals(), half + half.transpose(), entry);
      if (objective.noise.is_student()) {
        for (Index i = 0; i < n; ++i) {
          const auto e = whitened_.col(i);
          const double bend = RowLoss(objective.noise, d, e.squaredNorm()).bend;
          const double scale = objective.row_weights()(i, 0) * bend * e[a] * e[b];
          for (Index o = 0; o < d; ++o) bent(i, o) = scale * e[o];
        }
        objective.pull_back(point, bent, whitener.transpose(), from_bend);
        entry -= from_bend;
      }
      coupling_.col(a * d + b).head(entry.size()) = entry;
      coupling_.col(b * d + a).head(entry.size()) = entry;
    }
  }
}

void NoiseResponse::solve(Matrix& g) const {
  const double trace = g.trace();
  g *= scale_;
  g.diagonal().array() += trace_scale_ * trace;
}

void NoiseResponse::add_to_theta_gradient(const Matrix& x, Vector& gradient) const {
  for (Index k = 0; k < coupling_.cols(); ++k) {
    gradient += x.data()[k] * coupling_.col(k).head(gradient.size());
  }
}

void NoiseResponse::add_to_noise_gradient(const Vector& step, Matrix& g) const {
  for (Index k = 0; k < coupling_.cols(); ++k) {
    g.data()[k] += coupling_.col(k).head(step.size()).dot(step);
  }
}

void NoiseResponse::subtract_from(Matrix& hessian) const {
  if (coupling_.size() == 0) return;
  const Index d = whitened_.rows(), size = hessian.cols();
  Vector trace = Vector::Zero(coupling_.rows());
  for (Index a = 0; a < d; ++a) trace += coupling_.col(a * d + a);
  Matrix solved = scale_ * coupling_;
  for (Index a = 0; a < d; ++a) solved.col(a * d + a) += trace_scale_ * trace;
  subtract_product(view(hessian), view(solved), transposed(view(coupling_)), size, d * d, size);
}

}  // namespace mlpselect
