"""About how many doubles each kind of answer holds while it is worked out."""

from __future__ import annotations

from typing import NamedTuple

from mlpselect._model.trained import Trained
from mlpselect._predictors.band_process import BandMember
from mlpselect._predictors.gaussian_process import ProcessMember
from mlpselect._predictors.member import Member
from mlpselect._predictors.network import NetworkMember
from mlpselect._predictors.sampled import SampledMember

_COPIES = 4  # of an array, that a line of NumPy leaves alive at once
# The core holds next to nothing for a network's row. Counting its weights at this rate keeps a
# block short in time, so that Ctrl-C is answered.
_WEIGHTS_TO_A_CELL = 16
_ROWS_IN_THE_CORE = 64  # at once, with their derivatives or kernel values
_MOST_CELLS = 2**23  # of a block that is made long to repay a factorisation


class Footprint(NamedTuple):
    per_row: int
    standing: int = 0  # for a block of any size
    fewest_rows: int = 1  # that repay the making of what stands


def of_centre(trained: Trained) -> Footprint:
    members, d = trained.predictor.members, len(trained.outputs.names)
    own = max(_width(member) for member in members)
    return Footprint(_of_inputs(trained) + len(members) * (d + own // _WEIGHTS_TO_A_CELL) + own)


def of_spread(trained: Trained) -> Footprint:
    members, d = trained.predictor.members, len(trained.outputs.names)
    per_row = of_centre(trained).per_row + _COPIES * (len(members) + 2) * d * d
    standing, fewest = _ROWS_IN_THE_CORE * d * max(m.n_parameters for m in members), 1
    per_row += _COPIES * max(map(_width_of_spread, members))
    for member in members:
        if isinstance(member, ProcessMember) and not member.keeps_factors:
            factors = (member.logs.shape[1] + 1) * len(member.centres) ** 2
            standing += factors
            fewest = max(fewest, min(_COPIES * len(member.centres), _MOST_CELLS // per_row))
    return Footprint(per_row, standing, fewest)


def of_slopes(trained: Trained) -> Footprint:
    d, columns = len(trained.outputs.names), len(trained.inputs.owners)
    widest = max(member.n_parameters for member in trained.predictor.members)
    return Footprint(_COPIES * (of_centre(trained).per_row + d * (columns + widest)))


def of_distance(trained: Trained) -> Footprint:
    domain, d = trained.domain.get(), len(trained.outputs.names)
    held = _COPIES * (len(domain.landmarks) + d * d) + domain.terms.size
    return Footprint(2 * _of_inputs(trained) + held)


def of_spread_and_distance(trained: Trained) -> Footprint:
    spread = of_spread(trained)
    return spread._replace(per_row=max(spread.per_row, of_distance(trained).per_row))


def _of_inputs(trained: Trained) -> int:
    maps = {member.inputs for member in trained.predictor.members}
    return _COPIES * len(trained.inputs.owners) + sum(each.width for each in maps)


def _width(member: Member) -> int:
    d = len(member.covariance)
    if isinstance(member, NetworkMember):
        return member.n_parameters // _WEIGHTS_TO_A_CELL
    if isinstance(member, SampledMember):
        return 2 * d * len(member.draws.weights)
    if isinstance(member, ProcessMember):
        return int(_COPIES * member.logs.shape[1] + member.coefficients.size // _WEIGHTS_TO_A_CELL)
    return _COPIES * member.n_parameters // d


def _width_of_spread(member: Member) -> int:
    if isinstance(member, NetworkMember):
        return len(member.covariance) * member.n_parameters // _WEIGHTS_TO_A_CELL
    if isinstance(member, BandMember):
        return len(member.rows) + member.inputs.width
    return 0 if isinstance(member, SampledMember) else member.n_parameters
