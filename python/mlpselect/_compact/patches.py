"""What an export's imitation has beside its network: the model's own parts that need no rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._model.disclosure import held_by
from mlpselect._predictors.mixture import Mixture
from mlpselect._predictors.sampled import SampledMember

_MOST_SAMPLED = 8_000  # weights, in all the draws that are kept: about 0.2 MB of C
_ROWS = 1_000  # on which the draws are compared


@dataclass(frozen=True, eq=False)
class Patched(Mixture):
    """A compact member, to whose centre further parts are added. Only an export can run it."""

    added: Sequence[tuple[Mixture, Floats]]

    @property
    def weighted_parts(self) -> Sequence[tuple[Mixture, Floats]]:
        return [*super().weighted_parts, *self.added]


def kept_parts(predictor: Mixture, x: Floats, errors: Floats) -> Iterator[tuple[Mixture, Floats]]:
    """With their weights. `errors` are the mean squares to expect at x."""
    for part, weights in predictor.weighted_parts:
        if weights.any() and not any(any(held_by(each, False)) for each in part.members):
            members = tuple(
                _thinned(each, x[:_ROWS], errors[:_ROWS])
                if isinstance(each, SampledMember)
                else each
                for each in part.members
            )
            yield replace(part, members=members), weights


def _thinned(member: SampledMember, x: Floats, errors: Floats) -> SampledMember:
    """The few draws whose mean is nearest to that of all, chosen one by one (kernel herding)."""
    means, chosen = member.draws.means(member.inputs(x)), list[int]()
    if (count := max(_MOST_SAMPLED // member.n_parameters, 1)) >= len(means):
        return member
    offsets = ((means - means.mean(axis=0)) / np.sqrt(errors)).reshape(len(means), -1)
    products = offsets @ offsets.T
    for _ in range(count):
        chosen.append((np.diag(products) + 2 * products[chosen].sum(axis=0)).argmin())
    return replace(member, draws=replace(member.draws, weights=member.draws.weights[chosen]))
