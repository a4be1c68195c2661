#include "core/models/polynomial/member.hpp"

#include "core/models/polynomial/model.hpp"

namespace mlpselect::polynomial {
namespace {

constexpr double kLargestTerm = 1e120;  // far outside any data; it keeps a variance finite

class Polynomial final : public Member {
 public:
  Polynomial(std::string kind, Inputs own_inputs, Regression fit)
      : Member(std::move(own_inputs), fit.covariance),
        kind_(std::move(kind)),
        fit_(std::move(fit)) {}

  Matrix means(const Matrix& z) const override {
    return Matrix(centred(z) * fit_.coefficients).rowwise() + fit_.output_means.transpose();
  }

  Moments moments(const Matrix& z) const override {
    const Index d = outputs();
    const Matrix correlation = correlation_of(covariance);
    const std::vector<Matrix> each = roots(z);
    Moments result{means(z), Matrix(z.rows(), d * d), flattened(covariance)};
    for (Index o = 0; o < d; ++o) {
      for (Index p = 0; p <= o; ++p) {
        result.function.col(o * d + p) =
            correlation(o, p) * each[o].cwiseProduct(each[p]).rowwise().sum();
        result.function.col(p * d + o) = result.function.col(o * d + p);
      }
    }
    return result;
  }

  std::vector<Matrix> slopes(const Matrix& z) const override {
    std::vector<Matrix> result(outputs(), Matrix::Zero(z.rows(), z.cols()));
    for (Index place = 0; place < fit_.terms.cols(); ++place) {
      Terms others = fit_.terms;
      others.col(place).setZero();
      const Matrix values = monomials(z, others);
      for (Index t = 0; t < others.rows(); ++t) {
        for (Index o = 0; o < outputs() && fit_.terms(t, place) > 0; ++o)
          result[o].col(fit_.terms(t, place) - 1) += fit_.coefficients(t, o) * values.col(t);
      }
    }
    return result;
  }

  std::vector<Matrix> deviations(const Matrix& z, Index count, Random& random) const override {
    const std::vector<Matrix> normals = correlated_normals(1 + fit_.terms.rows(), count, random);
    std::vector<Matrix> values(outputs(), Matrix(z.rows(), count));
    for (Index first = 0; first < z.rows(); first += rows_at_once()) {
      const std::vector<Matrix> each =
          roots(z.middleRows(first, std::min(rows_at_once(), z.rows() - first)));
      for (Index o = 0; o < outputs(); ++o)
        values[o].middleRows(first, each[o].rows()) = Matrix(each[o] * normals[o]);
    }
    return values;
  }

  Record record() const override {
    Record::List spreads;
    for (const Spread& each : fit_.spreads) {
      spreads.push_back(Record::Fields{
          {"outputs", each.outputs},
          {"term_scales", each.term_scales},
          {"directions", each.directions},
          {"along", each.along},
          {"across", each.across},
          {"term_offsets", each.term_offsets ? Record(*each.term_offsets) : Record()},
          {"row_share", each.row_share}});
    }
    const Terms& terms = fit_.terms;
    return Record::Fields{
        {"kind", kind_},
        {"terms", Record::shaped(terms.cast<double>(), {terms.rows(), terms.cols()}, true)},
        {"term_means", fit_.term_means},
        {"output_means", fit_.output_means},
        {"coefficients", fit_.coefficients},
        {"covariance", covariance},
        {"n_rows", fit_.n_rows},
        {"spreads", std::move(spreads)}};
  }

 private:
  Matrix centred(const Matrix& z) const {
    return monomials(z, fit_.terms).rowwise() - fit_.term_means.transpose();
  }

  // For each output, how its rows move with standard normal numbers: the first is its mean's.
  std::vector<Matrix> roots(const Matrix& z) const {
    std::vector<Matrix> result(outputs(), Matrix::Zero(z.rows(), 1 + fit_.terms.rows()));
    const Matrix terms = centred(z);
    for (const Spread& spread : fit_.spreads) {
      Matrix scaled = terms;
      if (spread.term_offsets) scaled.rowwise() -= spread.term_offsets->transpose();
      scaled *= spread.term_scales.asDiagonal();
      const Matrix inside = scaled * spread.directions, back = spread.directions.transpose();
      const Matrix outside = scaled - inside * back;
      for (Index k = 0; k < spread.outputs.size(); ++k) {
        const Index o = spread.outputs[k];
        result[o].col(0).setConstant(
            std::sqrt(covariance(o, o) / (fit_.n_rows * spread.row_share)));
        const Matrix along = inside * spread.along.row(k).asDiagonal();
        result[o].rightCols(terms.cols()) = Matrix(along * back) + spread.across[k] * outside;
      }
    }
    return result;
  }

  std::string kind_;
  Regression fit_;
};

}  // namespace

Matrix monomials(const Matrix& z, const Terms& terms) {
  const double most = std::pow(kLargestTerm, 1.0 / std::max<Index>(terms.cols(), 1));
  const Matrix tame = z.array().isNaN().select(z, z.cwiseMax(-most).cwiseMin(most));
  Matrix values = Matrix::Ones(z.rows(), terms.rows());
  for (Index t = 0; t < terms.rows(); ++t) {
    for (const Index factor : terms.row(t)) {
      if (factor > 0) values.col(t).array() *= tame.col(factor - 1).array();
    }
  }
  return values;
}

std::shared_ptr<const Member> member_of(const char* kind, Inputs inputs, Regression regression) {
  return std::make_shared<Polynomial>(kind, std::move(inputs), std::move(regression));
}

std::shared_ptr<const Member> read(const Record& record, Inputs inputs) {
  const Matrix covariance = covariance_in(record);
  record["terms"].indices(inputs->width() + 1);
  const Terms terms = record["terms"].matrix().cast<Index>();
  const Index m = terms.rows(), d = covariance.rows();
  Regression fit{terms,
                 record["term_means"].vector(m),
                 record["output_means"].vector(d),
                 record["coefficients"].matrix(m, d),
                 covariance,
                 record["n_rows"].number(),
                 {}};
  for (const Record& each : record["spreads"].list()) {
    Spread spread{each["outputs"].indices(d),
                  each["term_scales"].vector(m),
                  each["directions"].matrix(m),
                  {},
                  {}};
    spread.along = each["along"].matrix(spread.outputs.size(), spread.directions.cols());
    spread.across = each["across"].vector(spread.outputs.size());
    if (!each["term_offsets"].is_null()) spread.term_offsets = each["term_offsets"].vector(m);
    spread.row_share = each["row_share"].number();
    fit.spreads.push_back(std::move(spread));
  }
  return member_of(record["kind"].text().c_str(), std::move(inputs), std::move(fit));
}

}  // namespace mlpselect::polynomial
