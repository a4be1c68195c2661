"""Made-up rows to ask the model about: like its training rows, and inside their domain."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._decide.inputs import Inputs
from mlpselect._model.domain.distance import Domain, distances_between
from mlpselect._table.scaling import standardise

KINDS = 2  # of made-up row, which take turns
_NEIGHBOURS = 12
_FAR_PARTNERS = 0.3  # their share: they fill the gaps between clusters and a design's levels
_BORROWED = 0.3  # of a row's inputs
_STEPS = (-0.3, 0.6)  # of the way to a partner: new rows also fall a little beyond known ones
# Tight relations among the inputs leave few made-up rows inside.
_ROUNDS, _ROWS_IN_A_ROUND = 12, 3_000


class Questions:
    def __init__(self, inputs: Inputs, domain: Domain, rng: np.random.Generator) -> None:
        self._inputs, self._domain, self._rng = inputs, domain, rng
        scaled = standardise(inputs.rows)
        self._neighbours = np.argsort(distances_between(scaled, scaled), axis=1, kind="stable")
        is_switch = inputs.is_whole & (inputs.high - inputs.low == 1)
        self._is_amount = ~(inputs.is_category | is_switch)

    def draw(self, count: int) -> Floats:
        """Encoded. Where there are few settings to be had, they are repeated."""
        kinds = [self._inside(make, count // KINDS) for make in (self._stepped, self._crossed)]
        return np.stack(kinds, axis=1).reshape(-1, kinds[0].shape[1])

    def _inside(self, make: Callable[[], Floats], count: int) -> Floats:
        inputs = self._inputs
        found = np.unique(inputs.encode(inputs.rows), axis=0)
        for _ in range(_ROUNDS):
            x = np.unique(inputs.encode(make().clip(inputs.low, inputs.high)), axis=0)
            before = len(found)
            found = np.unique(np.vstack([found, x[self._domain.distance(x) <= 1]]), axis=0)
            if len(found) >= count or len(found) == before:
                break
        return found[np.resize(self._rng.permutation(len(found)), count)]

    def _with_partners(self) -> Floats:
        """Some known rows, and two partners for each."""
        rng, known = self._rng, self._inputs.rows
        own = rng.integers(len(known), size=_ROWS_IN_A_ROUND)
        reach = np.where(rng.random(len(own)) < _FAR_PARTNERS, len(known), _NEIGHBOURS)
        ranks = rng.integers(np.minimum(reach, len(known)), size=(2, len(own)))
        return known[np.vstack([own, self._neighbours[own, ranks]])]

    def _stepped(self) -> Floats:
        """Steps towards other rows keep every linear relation."""
        rows, *partners = self._with_partners()
        steps = self._rng.uniform(*_STEPS, (2, len(rows), 1)) * (np.array(partners) - rows)
        return np.asarray(rows + steps.sum(axis=0) * self._is_amount)

    def _crossed(self) -> Floats:
        """Borrowed values keep a design's levels. Borrowing a whole run of inputs also keeps
        those that belong together, such as a category that came as several 0/1 columns."""
        rng, (rows, partners, _) = self._rng, self._with_partners()
        places = np.arange(rows.shape[1])
        first, end = np.sort(rng.integers(len(places) + 1, size=(2, len(rows), 1)), axis=0)
        singly = rng.random((len(rows), 1)) < 0.5
        in_a_run = (first <= places) & (places < end)
        is_borrowed = np.where(singly, rng.random(rows.shape) < _BORROWED, in_a_run)
        return np.where(is_borrowed, partners, rows)
