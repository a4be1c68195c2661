// Several fitted networks as one predictor. A row's results do not depend on the rows beside it.
#pragma once

#include <vector>

#include "core/model/network.hpp"

namespace mlpselect {

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using NewRows = Eigen::Ref<const RowMatrix>;

// What a network reads of a table x: (x[:, columns] - centre) / scale.
struct Scaling {
  IndexVector columns;
  Vector centre;
  Vector scale;
};

struct NetworkMixture {
  struct Member {
    std::size_t scaling;
    Network network;
    Vector theta;
    double share;
  };
  // The two parts of a member's WeightCovariance.
  struct Posterior {
    Eigen::Ref<const Matrix> factor;
    Vector prior_variances;
  };

  std::vector<Scaling> scalings;
  std::vector<Member> members;
  // The members are averaged by rounds of pseudo-Huber reweighting, with a reach for each output.
  // No rounds give the weighted mean.
  Index rounds;
  Vector reach;

  Index outputs() const { return members.front().network.outputs(); }

  RowMatrix centre(const NewRows& x) const;

  // Of the function about its `centre`, the members' disagreement included: a flat matrix a row.
  RowMatrix covariance(const NewRows& x, const RowMatrix& centre,
                       const std::vector<Posterior>& posteriors) const;
};

}  // namespace mlpselect
