#include "core/models/kinds.hpp"

#include "core/models/band_process/model.hpp"
#include "core/models/compact/model.hpp"
#include "core/models/conjugate/model.hpp"
#include "core/models/evidence/model.hpp"
#include "core/models/gaussian_process/model.hpp"
#include "core/models/network_member.hpp"
#include "core/models/pls/model.hpp"
#include "core/models/polynomial/model.hpp"
#include "core/models/sampled/model.hpp"

namespace mlpselect {

const Kind& kind_named(const std::string& name) {
  static const std::map<std::string, Kind> kinds{
      {"band_process", {band_process::fit}},
      {"conjugate", {nullptr, conjugate::fit}},
      {"evidence", {evidence::fit}},
      {"gaussian_process", {gaussian_process::fit}},
      {"network_each", {evidence::fit_each_output}},
      {"pls", {pls::fit}},
      {"polynomial", {polynomial::fit}},
      {"sampled", {sampled::fit}},
  };
  return kinds.at(name);
}

std::shared_ptr<const Member> read_member(const Record& record, Inputs inputs) {
  static const std::map<std::string, MemberReader*> readers{
      {"band_process", band_process::read},
      {"compact", compact::read},
      {"gaussian_process", gaussian_process::read},
      {"network", read_network},
      {"pls", polynomial::read},
      {"polynomial", polynomial::read},
      {"sampled", sampled::read},
  };
  return readers.at(record["kind"].text())(record, std::move(inputs));
}

}  // namespace mlpselect
