#include "core/posterior/network_mixture.hpp"

#include "bindings/convert.hpp"
#include "bindings/run.hpp"

namespace mlpselect::bindings {
namespace {

using namespace py::literals;

// Fewer take less time than getting the GIL back.
constexpr Index kRowsWorthTheGil = 64;

NetworkMixture mixture_of(const py::sequence& scalings, const py::sequence& members, Index rounds,
                          const Vector& reach) {
  NetworkMixture mixture{{}, {}, rounds, reach};
  for (py::handle source : scalings) {
    const auto [columns, centre, scale] = source.cast<std::tuple<IndexVector, Vector, Vector>>();
    require((columns.array() >= 0).all() && centre.size() == columns.size() &&
                scale.size() == columns.size(),
            "a scaling does not fit its columns");
    mixture.scalings.push_back({columns, centre, scale});
  }
  for (py::handle source : members) {
    auto [scaling, sizes, is_tanh, theta, share] =
        source.cast<std::tuple<std::size_t, std::vector<Index>, bool, Vector, double>>();
    require(scaling < mixture.scalings.size(), "no such scaling");
    require(!sizes.empty() && *std::min_element(sizes.begin(), sizes.end()) > 0,
            "a layer has no units");
    require(sizes.back() == reach.size(), "the outputs do not match");
    sizes.insert(sizes.begin(), mixture.scalings[scaling].columns.size());
    const Network network(sizes, is_tanh ? Activation::kTanh : Activation::kLogistic);
    require(theta.size() == network.weight_count(), "theta does not fit the network");
    mixture.members.push_back({scaling, network, theta, share});
  }
  require(!mixture.members.empty(), "a mixture has no members");
  return mixture;
}

void require_columns(const NetworkMixture& mixture, const NewRows& x) {
  for (const Scaling& scaling : mixture.scalings)
    require((scaling.columns.array() < x.cols()).all(), "no such column");
}

RowMatrix centre_at(const NetworkMixture& mixture, const NewRows& x) {
  require_columns(mixture, x);
  std::optional<ReleasedGil> released;
  if (x.rows() > kRowsWorthTheGil) released.emplace();
  return mixture.centre(x);
}

std::pair<RowMatrix, RowMatrix> moments_at(const NetworkMixture& mixture, const NewRows& x,
                                           const py::sequence& sources) {
  require_columns(mixture, x);
  require(sources.size() == mixture.members.size(), "each member needs a covariance");
  using Factor = py::array_t<double, py::array::f_style | py::array::forcecast>;
  std::vector<Factor> factors;
  std::vector<NetworkMixture::Posterior> posteriors;
  for (const NetworkMixture::Member& member : mixture.members) {
    const py::object source = sources[factors.size()];
    const Factor& factor = factors.emplace_back(field<Factor>(source, "factor"));
    const auto prior = field<std::optional<Vector>>(source, "prior_variances").value_or(Vector());
    const Index size = member.theta.size();
    require(factor.ndim() == 2 && factor.shape(0) == size &&
                (prior.size() == 0 || prior.size() == size),
            "the covariance does not fit the network");
    posteriors.push_back({Matrix::Map(factor.data(), size, factor.shape(1)), prior});
  }
  RowMatrix centre, covariance;
  run_alone([&] {
    centre = mixture.centre(x);
    covariance = mixture.covariance(x, centre, posteriors);
  });
  return {std::move(centre), std::move(covariance)};
}

}  // namespace

void bind_network_mixture(py::module_& m) {
  // Local, because each build of the core has a class of this name.
  py::class_<NetworkMixture>(m, "NetworkMixture", py::module_local())
      .def("centre", &centre_at, "x"_a)
      .def("moments", &moments_at, "x"_a, "posteriors"_a);
  m.def("network_mixture", &mixture_of, "scalings"_a, "members"_a, "rounds"_a, "reach"_a);
}

}  // namespace mlpselect::bindings
