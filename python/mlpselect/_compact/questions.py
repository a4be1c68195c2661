"""Made-up rows to ask the model about: like its training rows, and inside their domain."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._decide.inputs import Inputs, decode
from mlpselect._errors import InputError
from mlpselect._model.domain.distance import Domain, distances_between
from mlpselect._model.trained import Trained
from mlpselect._table.scaling import standardise

KINDS = 2  # of made-up row, which take turns
PARTS = 5  # of the known rows, if one part is held out
_ROWS_PER_INPUT = 5  # with fewer, new rows lie in directions that no made-up row takes
_FEWEST_KNOWN_ROWS, _MOST_GIVEN_ROWS = 40, 2_000
_NEIGHBOURS = 12
_FAR_PARTNERS = 0.3  # their share: they fill the gaps between clusters and a design's levels
_BORROWED = 0.3  # of a row's inputs
_STEPS = (-0.3, 0.6)  # of the way to a partner: new rows also fall a little beyond known ones
# Tight relations among the inputs leave few made-up rows inside.
_ROUNDS, _ROWS_IN_A_ROUND = 12, 3_000


def questions_for(
    trained: Trained, given: Floats | None, aside: int, count: int, rng: np.random.Generator
) -> tuple[Floats, bool]:
    """`aside` rows to judge by, `count` to teach, and whether those come from different rows."""
    known, domain = _known_rows(trained, given, rng), trained.domain.get()
    rows = rng.permutation(known.rows)
    is_sparse = 2 * PARTS <= len(rows) < _ROWS_PER_INPUT * (~known.is_category).sum()
    sources = np.split(rows, [len(rows) // PARTS]) if is_sparse else [rows, rows]
    drawn = [
        _Questions(replace(known, rows=own), domain, rng).draw(wanted)
        for own, wanted in zip(sources, (aside, count), strict=True)
    ]
    return np.vstack(drawn), bool(is_sparse)


def _known_rows(trained: Trained, given: Floats | None, rng: np.random.Generator) -> Inputs:
    schema, used = trained.inputs, trained.used_inputs
    fewest = min(_FEWEST_KNOWN_ROWS, trained.n_rows / 4)
    if given is not None:
        rows = decode(schema, used, rng.permutation(given)[:_MOST_GIVEN_ROWS])
        if len(rows) < fewest:
            raise InputError(f"X has too few rows to imitate the model on: {len(rows)}.")
        return Inputs(schema, used, rows, rows.min(axis=0), rows.max(axis=0))
    known, domain = Inputs.of_model(trained), trained.domain.get()
    if len(known.rows) < min(trained.n_rows, len(domain.landmarks)) and not domain.steps:
        more = decode(schema, used, _at_the_landmarks(domain, known.encode(known.rows), rng))
        # They come back with rounding errors, which would turn counts and switches into amounts.
        more = np.where(known.is_whole, more.round() + 0.0, more).clip(known.low, known.high)
        known = replace(known, rows=np.vstack([known.rows, more]))
    if len(known.rows) < fewest:
        raise InputError(
            f"this model remembers only {len(known.rows)} of its training rows, too few to "
            "imitate it on. Give the training inputs: compact(X) (--rows)."
        )
    return known


def _at_the_landmarks(domain: Domain, x: Floats, rng: np.random.Generator) -> Floats:
    """A wide table's model keeps few whole rows, but the scores of many. Those take the rest of
    their values from the whole rows."""
    x = x[rng.integers(len(x), size=len(domain.landmarks))]
    along = (x[:, domain.columns] - domain.centre) / domain.scale @ domain.basis
    moves = (domain.landmarks * domain.deviations - along) @ domain.basis.T
    x[:, domain.columns] += moves * domain.scale
    return x


class _Questions:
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
        return np.asarray(np.where(is_borrowed, partners, rows))
