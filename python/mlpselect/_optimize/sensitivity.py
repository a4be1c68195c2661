"""Sobol' indices of the model's predictions, by the estimators of Saltelli (2010) and Jansen."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._fitted.equation import curvature_findings
from mlpselect._fitted.prediction import draws
from mlpselect._fitted.trained import Trained
from mlpselect._optimize.constraints import Rule, give_of, project, relation_rules
from mlpselect._optimize.inputs import Inputs, read_seed, with_findings
from mlpselect._optimize.space import Space, by_column, read_space, sobol_points

_MOST_INPUTS = 200
# Predictions in all, for the indices and for their spread over draws of the function.
_ROWS, _ROWS_OF_DRAWS = 24_000, 1_000
_FEWEST_POINTS, _MOST_POINTS, _FEWEST_FOR_DRAWS = 256, 4096, 16
_COPIES = 8  # of the predictions, which the estimators may hold at once
_DRAWS, _BLOCKS = 40, 8
_MOST_PAIRED, _POINTS_OF_A_PAIR = 6, 512
_LEAST_INTERACTION = 0.005
_TAIL = 1e-6  # of a distribution: rarer than any of the points, and finite
_EVEN = 1.63  # Kolmogorov's statistic at 1%, times the root of the rows
_DEPENDENT = 0.5  # the share of an input's variance that the others explain


def sensitivity(trained: Trained, space: Any, level: Any, seed: Any) -> pd.DataFrame:
    level, generator = checks.probability("level", level), read_seed(seed)
    inputs = Inputs.of_model(trained)
    if (count := len(inputs.names)) > _MOST_INPUTS:
        raise InputError(
            f"sensitivity takes at most {_MOST_INPUTS} inputs, not {count:,}. For a spectrum, see "
            "Selection.relevance and Model.jacobian."
        )
    outputs = len(trained.outputs.names)
    if (most := checks.MAX_DRAWN_VALUES // ((count + 2) * outputs)) < _FEWEST_POINTS:
        raise InputError(
            f"{count} inputs and {outputs:,} outputs are too many for sensitivity to hold "
            "in memory. Train on fewer of the outputs."
        )
    given = by_column("space", space, inputs.names)
    laws = {j: entry for j, entry in given.items() if hasattr(entry, "ppf")}
    given |= {j: _range_of(law, inputs, j) for j, law in laws.items()}
    own = read_space(inputs, {inputs.names[j]: entry for j, entry in given.items()})
    design = _Design(own, laws, most // _COPIES, generator)
    singles = [[], list(range(count)), *([j] for j in range(count))]

    def predicted(swaps: Sequence[list[int]], points: int) -> Floats:
        return (
            np.array([trained.predictor.predict(design.rows(s, points)) for s in swaps])
            * has_signal
        )

    # Indices are shares of the predictions' variance, so they add up to 1 however little that is.
    has_signal = ~np.isin(trained.outputs.names, trained.calibration.get().unpredicted)
    values = predicted(singles, design.size)
    estimate = _indices(values)
    blocks = np.array([_indices(each) for each in np.split(values, _BLOCKS, axis=1)])
    # A draw's cost for each row grows faster than the number of outputs.
    rows = _ROWS_OF_DRAWS / max(len(has_signal) / 4, 1)
    few = min(max(_power_of_two(rows / len(singles)), _FEWEST_FOR_DRAWS), design.size)
    x = np.vstack([design.rows(swap, few) for swap in singles])
    drawn = draws(trained, x, _DRAWS, int(generator.integers(2**63)), noise=False)
    changes = [_indices(each.reshape(len(singles), few, -1)) for each in drawn * has_signal]
    variance = np.mean((changes - _indices(values[:, :few])) ** 2, axis=0)
    variance += blocks.var(axis=0, ddof=1) / _BLOCKS
    half = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(variance)

    pairs = dict(_interactions(values, estimate, predicted))
    is_dependent, frames = _dependent(inputs, design.rules), []
    for k, output in enumerate(trained.outputs.names):
        columns: dict[str, Any] = {"output": output, "input": inputs.names}
        columns |= {"first_order": estimate[0, :, k], "total": estimate[1, :, k]}
        for i, name in enumerate(["first_order", "total"]):
            for end, sign in ("lower", -1), ("upper", 1):
                columns[f"{name}_{end}"] = (estimate + sign * half)[i, :, k].clip(0, 1)
        partners = [_partner(inputs.names, pairs, j, k) for j in range(count)]
        columns["interacts_with"], columns["interaction"] = zip(*partners, strict=True)
        frame = pd.DataFrame(columns | {"dependent": is_dependent})
        frames.append(frame.sort_values("total", ascending=False, kind="stable"))
    names = np.compress(is_dependent, inputs.names).tolist()
    findings = [Finding("dependent_inputs", names=names)] * bool(names)
    if unpredicted := np.compress(~has_signal, trained.outputs.names).tolist():
        findings = [
            Finding("no_signal.indices", names=unpredicted),
            *findings * has_signal.any().item(),
        ]
    findings += curvature_findings([e for e in trained.known_equations if e.is_of_model])
    return with_findings(pd.concat(frames, ignore_index=True), findings)


def _range_of(law: Any, inputs: Inputs, j: int) -> tuple[float, float]:
    """The range of a frozen distribution, but for its far tails."""
    what = f"the distribution of {inputs.names[j]!r}"
    if inputs.is_category[j]:
        raise InputError(f"{what} cannot be used, since that is a category. List its levels.")
    try:
        low, high = (float(law.ppf(q)) for q in (_TAIL, 1 - _TAIL))
    except (TypeError, ValueError):
        low = high = math.nan
    if not math.isfinite(low + high):
        raise InputError(f"{what} needs valid parameters for one input, as in norm(5, 1).")
    return low, high


class _Design:
    """Two samples, A and B. Each input varies by itself, and relations are then restored."""

    def __init__(
        self, space: Space, laws: dict[int, Any], most: int, generator: np.random.Generator
    ) -> None:
        self.space, self.rules, count = space, relation_rules(space.inputs), len(space.low)
        self.size = min(
            max(_power_of_two(min(_ROWS / (count + 2), most)), _FEWEST_POINTS), _MOST_POINTS
        )
        unit = sobol_points(self.size, 2 * count, generator)
        self.a, self.b = (
            self._as_in_training(unit[:, :count]),
            self._as_in_training(unit[:, count:]),
        )
        for j, law in laws.items():
            self.a[:, j], self.b[:, j] = law.ppf(unit[:, [j, count + j]].clip(_TAIL, 1 - _TAIL)).T

    def rows(self, swapped: list[int], points: int) -> Floats:
        """A, with some columns from B, as the model reads it."""
        space, settings = self.space, self.a[:points].copy()
        settings[:, swapped] = self.b[:points, swapped]
        is_free = ~space.inputs.is_category & (space.high > space.low)
        give = give_of(self.rules, settings, space.low, space.high) * is_free
        # A derived input may have to leave its range, for the others to fill theirs.
        room = space.widths * [any(r.derived == j for r in self.rules) for j in range(len(is_free))]
        room *= ~space.is_given
        low = np.where(space.low > 0, np.maximum(space.low - room, space.low / 2), space.low - room)
        return space.inputs.encode(project(self.rules, settings, low, space.high + room, give))

    def _as_in_training(self, unit: Floats) -> Floats:
        """Settings with the rows' marginals, or even over a given or evenly filled range."""
        space, settings = self.space, self.space.at(unit)
        rows = np.sort(space.inputs.rows, axis=0)
        even = (np.arange(len(rows))[:, None] + 0.5) / len(rows)
        gaps = abs((rows - space.low) / space.widths - even).max(axis=0)
        has_few_values = 2 * (np.diff(rows, axis=0) > 0).sum(axis=0) < len(rows) - 1
        is_uneven = (gaps > _EVEN / math.sqrt(len(rows))) | has_few_values
        own = np.take_along_axis(rows, (unit * len(rows)).astype(np.intp), axis=0)
        return np.where(is_uneven & ~space.is_given, own, settings)


def _indices(values: Floats) -> Floats:
    """First-order and total indices, 2 x inputs x outputs, from outputs at A, B and each swap."""
    values = _standardised(values)
    changes = values[2:] - values[0]
    total = np.minimum((changes**2).mean(axis=1) / 2, 1)
    return np.array([(values[1] * changes).mean(axis=1).clip(0, total), total])


def _standardised(values: Floats, like: Floats | None = None) -> Floats:
    sample = (values if like is None else like)[:2]
    centre, spread = sample.mean(axis=(0, 1)), sample.std(axis=(0, 1))
    return np.asarray((values - centre) / np.where(spread > 1e-12 * abs(centre), spread, np.inf))


def _interactions(
    values: Floats, estimate: Floats, predicted: Callable[[list[list[int]], int], Floats]
) -> Iterator[tuple[tuple[int, int], Floats]]:
    """The pairs of inputs that interact most, with their total interaction index (Liu and Owen)."""
    likely = np.argsort(estimate[0] - estimate[1], axis=0, kind="stable")[:_MOST_PAIRED]
    points = min(_POINTS_OF_A_PAIR, values.shape[1])
    plain = _standardised(values)[:, :points]
    for i, j in sorted({pair for own in likely.T for pair in combinations(sorted(own), 2)}):
        # A pair's index is part of each one's total.
        if estimate[1, [i, j]].min(axis=0).max() > _LEAST_INTERACTION:
            both = _standardised(predicted([[i, j]], points), values)[0]
            yield (i, j), ((plain[0] - plain[2 + i] - plain[2 + j] + both) ** 2).mean(axis=0) / 4


def _partner(
    names: Sequence[str], pairs: dict[tuple[int, int], Floats], j: int, output: int
) -> tuple[str, float]:
    own = [(float(each[output]), sum(pair) - j) for pair, each in pairs.items() if j in pair]
    size, other = max(own, default=(0.0, j))
    return (names[other], size) if size > _LEAST_INTERACTION else ("", 0.0)


def _dependent(inputs: Inputs, rules: Sequence[Rule]) -> Bools:
    """Whether each input is in a relation, or the others explain more of it than chance would."""
    from scipy.stats import beta

    x, owners = inputs.encode(inputs.rows), inputs.schema.owners
    varies = np.ptp(x, axis=0) > 0
    z, owners = (x - x.mean(axis=0))[:, varies] / x.std(axis=0)[varies], owners[varies]
    found = np.zeros(len(inputs.names), dtype=bool)
    for rule in rules:
        found[rule.columns] = True
    for place, j in enumerate(inputs.used):
        own, others = z[:, owners == j], z[:, owners != j]
        if not (own.size and others.size):
            continue
        # Where the rows are too few to regress on all others, the closest ones stand for them.
        closest = np.argsort(-abs(own.T @ others).max(axis=0), kind="stable")
        others = others[:, closest[: max(len(z) // 3, 1)]]
        errors = own - others @ np.linalg.lstsq(others, own, rcond=1e-9)[0]
        chance = beta.ppf(0.999, others.shape[1] / 2, max(len(z) - others.shape[1] - 1, 1) / 2)
        found[place] |= 1 - (errors**2).mean(axis=0).min() > max(_DEPENDENT, chance)
    return found


def _power_of_two(at_most: float) -> int:
    return int(2 ** math.floor(math.log2(at_most)))
