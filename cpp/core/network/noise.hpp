// The noise model: from residuals to the data's part of the objective.
#pragma once

#include <cmath>

#include "core/linalg/columns.hpp"

namespace mlpselect {

// Added to every estimated noise variance, in standardised units. Without it the objective has no
// minimum once some mix of the outputs is fitted exactly.
constexpr double kNoiseFloor = 1e-10;

struct NoiseLaw {
  Matrix covariance;  // empty: estimated from the residuals
  // Finite for Student noise, whose scale matrix then plays the covariance's part.
  double freedom = kInfinity;

  bool is_known() const { return covariance.size() > 0; }
  bool is_student() const { return std::isfinite(freedom); }
};

class Noise {
 public:
  // `gap_counts` has the number of outputs that each row lacks, or no rows.
  Noise(Index rows, Index outputs, Columns gap_counts = {0, 1});
  // Only the covariance's factor and inverse.
  explicit Noise(const Matrix& covariance);

  // The misfit of m rows (their total weight), or infinity if the residuals are not finite.
  // With C the covariance, and r = e' inverse(C) e for a row of weight w:
  //
  //                known C                              estimated C
  //   Gaussian     sum w r / 2                          (m/2) log det C, with C = S/m
  //   Student      sum w (v + d)/2 log(1 + r/v)         that sum + (m/2) log det C, at its least
  //
  // Student's C is found by iteration, which starts from that of `nearby` if there is one.
  double fit(const NoiseLaw& law, const Columns& residuals, const Columns& row_weights, double m,
             const Noise* nearby = nullptr);

  const Matrix& covariance() const { return covariance_; }
  const Matrix& factor() const { return factor_; }      // L, for covariance = L L'
  const Matrix& whitener() const { return whitener_; }  // inverse(L)
  const Matrix& precision() const { return precision_; }
  double log_determinant() const { return log_determinant_; }

  // Student noise counts a row w (v + d) / (v + r) times in what follows; Gaussian noise, w times.
  const Columns& student_counts() const { return student_counts_; }
  const Columns& weighted_residuals() const { return weighted_; }
  const Matrix& scatter() const { return scatter_; }

 private:
  void gather_scatter(const Columns& residuals, const Columns& row_weights);
  void estimate_covariance(double m);
  // The log determinant is not finite if the covariance has no Cholesky factor.
  void invert_covariance();

  double fit_student(const NoiseLaw& law, const Columns& residuals, const Columns& row_weights,
                     double m);
  // Sets each row's r and Student weight from the covariance, and returns the weights' sum.
  double reweigh(double freedom, const Columns& residuals, const Columns& row_weights);

  Columns weighted_, gap_counts_;
  Columns distances_{0, 1}, student_counts_{0, 1};  // sized on first use
  Matrix scatter_, covariance_, factor_, whitener_, precision_, change_;
  double log_determinant_ = 0;
};

}  // namespace mlpselect
