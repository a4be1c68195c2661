"""The small models that are fitted to another model's answers (knowledge distillation)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, pairwise, takewhile

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._core import Problem, Rows, count_weights, native
from mlpselect._export.answers import KINDS
from mlpselect._fitted.trained import Trained
from mlpselect._models.gaussian_process import ProcessMember
from mlpselect._models.network import NetworkMember, bare_network
from mlpselect._models.predictor import Mixture
from mlpselect._table.maps import InputMap
from mlpselect._table.scaling import centre_and_scale

_WIDE = 60  # beyond this many inputs, the first layer alone would take most of the weights
_ROWS = 400  # at which slopes are taken, and along which they are followed
_MOST_DIRECTIONS = 12  # besides one for each output
_NEGLIGIBLE = 1e-3  # of a prediction's variance
_COMPONENTS = 4  # the spread grows along these, whether or not the centre changes
_FLAT = 1e-6  # directions in which the rows hardly vary would only blow up new rows' noise


def input_map_for(trained: Trained, maps: list[InputMap], x: Floats, variances: Floats) -> InputMap:
    """The one of `maps`, if they are all alike. `variances` are those of the errors at x."""
    predictor = trained.predictor
    if not maps:
        columns = np.flatnonzero(np.isin(trained.inputs.owners, trained.used_inputs))
        return _along_the_slopes(predictor, columns, x[:_ROWS], variances[:_ROWS])
    chief = maps[int(predictor.shares.argmax())]
    if all(_reads_the_same(chief, each, x[:5]) for each in maps) and chief.width <= _WIDE:
        return chief
    columns = np.unique(np.concatenate([each.columns for each in maps]))
    if len(columns) > _WIDE or any(each.steps for each in maps):
        return _along_the_slopes(predictor, columns, x[:_ROWS], variances[:_ROWS])
    warp = chief.warp if np.array_equal(columns, chief.columns) else None
    centre, scale = centre_and_scale(warp.forward(x[:, columns]) if warp else x[:, columns])
    return InputMap(columns, (), centre, None, np.where(scale > 0, scale, 1), warp)


def _along_the_slopes(
    predictor: Mixture, columns: Indices, x: Floats, variances: Floats
) -> InputMap:
    """The directions in which the model changes most over these rows (its active subspace).

    They are mixes of its own slopes, so they also hold in directions that no known row has taken.
    """
    centre, scale = centre_and_scale(x[:, columns])
    unit = np.where(scale > 0, scale, np.inf)
    centred, outputs = x[:, columns] - centre, variances.shape[1]
    some = slice(_ROWS // min(outputs, 8))
    slopes = predictor.slopes(x[some])[:, :, columns] / np.sqrt(variances[some])[:, :, None]
    slopes = slopes.reshape(-1, len(columns)) / np.sqrt(len(slopes))
    mixes, sizes, _ = np.linalg.svd(slopes @ centred.T / np.sqrt(len(x)), full_matrices=False)
    left_out = np.cumsum(sizes[::-1] ** 2)[::-1]
    count = min(int((left_out > _NEGLIGIBLE).sum()), outputs + _MOST_DIRECTIONS)
    components = (
        np.linalg.svd(centred / unit, full_matrices=False)[2][:_COMPONENTS].T / unit[:, None]
    )
    directions = np.column_stack([slopes.T @ mixes[:, :count], components])
    directions /= np.linalg.norm(centred @ directions, axis=0)
    _, sizes, turns = np.linalg.svd(centred @ directions, full_matrices=False)
    # More digits would say nothing, and they are most of an exported C file.
    directions = np.char.mod("%.7g", directions @ turns[sizes > _FLAT].T).astype(float)
    return InputMap(columns, (), centre, directions, (centred @ directions).std(axis=0))


def _reads_the_same(one: InputMap, other: InputMap, x: Floats) -> bool:
    return one is other or (one.width == other.width and np.allclose(one(x), other(x)))


ROWS_PER_WEIGHT = 6  # values without noise fix a weight with few
_FEWEST_ROWS = 2_000  # they cost a small network little
# Each has about half as many weights again as the last. Two layers need fewer than one, if large.
_ONE_LAYER = (1, 2, 3, 4, 6)
_FIRST_OF_TWO, _GROWTH = 6, 1.25
_STEPS_AT_ONCE, _MOST_ROUNDS = 15, 8
_DECAY = 0.01


@dataclass(frozen=True, eq=False)
class Lesson:
    """The first `kept_aside` rows were drawn apart from the others, and only judge."""

    inputs: InputMap
    z: Floats
    targets: Floats
    variances: Floats  # by which each target's squared error is judged
    stretch: Floats  # by which each counts in the total
    kept_aside: int

    @cached_property
    def weights(self) -> Floats:
        """Half for each of the two ways to judge. They are near 1."""
        typical, total = self.variances.mean(axis=0), (self.stretch * self.variances).mean(axis=0)
        return np.asarray((1 / self.variances + self.stretch / total) * typical / 2)

    def misfit(self, network: NetworkMember) -> Floats:
        """For each output, the squared errors over the variances, on the worst kind of row.

        A density loses that ratio row by row, and an RMSE in total. The larger counts.
        """
        rows, by_kind = slice(self.kept_aside), (-1, KINDS, self.targets.shape[1])
        gaps = network.outputs(self.z[rows]) - self.targets[rows]
        squares, variances, stretch = (
            each.reshape(by_kind) for each in (gaps**2, self.variances[rows], self.stretch[rows])
        )
        in_total = (squares * stretch).sum(axis=0) / (variances * stretch).sum(axis=0)
        return np.asarray(np.maximum((squares / variances).mean(axis=0), in_total).max(axis=0))

    def problem(self, hidden: tuple[int, ...]) -> Problem:
        outputs = self.targets.shape[1]
        # A row tells of every output, and costs as much. The outputs share much of what it tells.
        needed = ROWS_PER_WEIGHT * count_weights(self.inputs.width, hidden, outputs) / outputs**0.5
        rows = slice(self.kept_aside, self.kept_aside + max(round(needed), _FEWEST_ROWS))
        given = Rows(self.z[rows], self.targets[rows], self.weights[rows].mean(axis=1))
        typical = np.diag(self.variances.mean(axis=0))
        return Problem(given, hidden, decay=_DECAY, noise_covariance=typical)


def sizes(inputs: int, outputs: int, most_weights: int) -> list[tuple[int, ...]]:
    """From the linear model up to the largest network that is allowed."""

    def is_allowed(hidden: tuple[int, ...]) -> bool:
        return count_weights(inputs, hidden, outputs) <= most_weights

    if not inputs:
        return [()]
    two_layers = ((width, math.ceil(2 * width / 3)) for width in count(_FIRST_OF_TWO))
    deep: list[tuple[int, ...]] = []
    for hidden in reversed(list(takewhile(is_allowed, two_layers))):
        if not deep or hidden[0] * _GROWTH <= deep[0][0]:
            deep.insert(0, hidden)
    return [*filter(is_allowed, [(), *((width,) for width in _ONE_LAYER)]), *deep]


def smallest_within(
    lesson: Lesson, allowed: float, ladder: list[tuple[int, ...]], rng: np.random.Generator
) -> NetworkMember:
    """Or the closest, if none has a misfit as low as `allowed`."""
    fits: list[NetworkMember] = []
    for hidden in ladder:
        start = _grown(lesson, fits[-1] if fits else None, hidden, rng)
        fits.append(_fitted(lesson, start, allowed, is_last=hidden == ladder[-1]))
        if lesson.misfit(fits[-1]).max() <= allowed:
            break
    return min(fits, key=lambda network: lesson.misfit(network).max())


def _fitted(lesson: Lesson, network: NetworkMember, allowed: float, is_last: bool) -> NetworkMember:
    problem, misfit = lesson.problem(network.hidden), math.inf
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        theta = native().minimise(problem, network.theta, _STEPS_AT_ONCE)["theta"]
        trial = bare_network(lesson.inputs, network.hidden, theta, len(network.covariance))
        before, misfit = misfit, lesson.misfit(trial).max()
        if misfit >= before:
            break
        network, pace = trial, misfit / before
        # Progress slows, so at half the remaining rounds a size has had its chance.
        is_hopeless = misfit * pace ** (rounds_left / 2) > allowed
        if misfit <= allowed or (pace > 0.98 if is_last else is_hopeless):
            break
    return network


def _grown(
    lesson: Lesson, smaller: NetworkMember | None, hidden: tuple[int, ...], rng: np.random.Generator
) -> NetworkMember:
    """Random, but with the function of a smaller network of the same depth if there is one."""
    outputs, blocks = lesson.targets.shape[1], []
    for fan_in, units in pairwise([lesson.inputs.width, *hidden, outputs]):
        weights = rng.standard_normal((units, fan_in)) / math.sqrt(max(2 * fan_in, 1))
        blocks.append(np.column_stack([weights, rng.normal(0, 0.5, units)]))
    blocks[-1][:, :-1] *= 0.1
    blocks[-1][:, -1] = lesson.targets.mean(axis=0)
    if smaller and len(smaller.hidden) == len(hidden):
        for block, (weights, biases) in zip(blocks, smaller.layers, strict=True):
            fan_in, units = weights.shape
            block[:units] *= 0.01
            block[:units, :fan_in], block[:units, -1] = weights.T, biases
    theta = np.concatenate([block.ravel() for block in blocks])
    return bare_network(lesson.inputs, hidden, theta, outputs)


MOST_POINTS = 1_000  # their fit takes about a second for each output
# For each output, a point takes three cells of a workbook's row. For each input, it takes a number.
_MOST_TIMES_OUTPUTS, _MOST_TIMES_INPUTS = 3_000, 10_000
# In deviations, or in length scales if those are less. On a grid, a made-up row is a run.
_SCATTER = 0.25
_RIDGE = 1e-10  # of a column's length: larger coefficients would cancel all their digits


def processes(lesson: Lesson, rest: Floats, rng: np.random.Generator) -> Iterator[ProcessMember]:
    """Plain and then with curves, on a quarter, a half and all of the points.

    Only their `outputs` mean anything.
    """
    from scipy.linalg import solve_triangular

    taught, d = slice(lesson.kept_aside, None), rest.shape[1]
    z, rest, roots = lesson.z[taught], rest[taught], np.sqrt(lesson.weights[taught])
    distinct = np.sort(np.unique(z, axis=0, return_index=True)[1])
    some, scaled = distinct[:MOST_POINTS], rest / np.maximum(rest.std(axis=0), 1e-300)
    most = min(MOST_POINTS, _MOST_TIMES_OUTPUTS // d, _MOST_TIMES_INPUTS // z.shape[1])
    near = z[rng.permutation(distinct)[:most]]
    scatter, weights = _SCATTER * rng.standard_normal(near.shape), np.ones((d, 1, len(near)))
    for curves in (False, True):
        settings, ones = {"curves": curves, "is_light": True, "draws": 0}, np.ones(len(some))
        fit, _ = native().fit_standardised(
            "gaussian_process", settings, z[some], scaled[some], ones, 0, 1
        )
        found = ProcessMember.from_record(fit["members"][0], lesson.inputs)
        assert isinstance(found, ProcessMember)
        points = near + scatter * found.hyperparameters()[0].min(axis=0).clip(max=1)
        basis = replace(
            found,
            covariance=np.eye(d),
            centres=points,
            coefficients=weights,
            centre_weights=weights,
        )
        ridge = _RIDGE * np.sqrt(len(z)) * np.eye(len(points), len(points) + 1)
        systems = (
            np.column_stack([basis.process(j, 0).to_centres(z), rest[:, j]]) * roots[:, [j]]
            for j in range(d)
        )
        triangles = [
            np.asarray(np.linalg.qr(np.vstack([each, ridge]), mode="r")) for each in systems
        ]
        for n in (-(-len(points) // part) for part in (4, 2, 1)):
            own = np.array([[solve_triangular(each[:n, :n], each[:n, -1])] for each in triangles])
            yield replace(
                basis, centres=points[:n], coefficients=own, centre_weights=weights[..., :n]
            )


_MOST_SAMPLED = 8_000  # weights, in all the draws that are kept: about 0.2 MB of C
_ROWS_PATCHES = 1_000  # on which the draws are compared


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
        if weights.any() and not any(each.disclosure(with_spread=False) for each in part.members):
            members = tuple(
                each.thinned(each.inputs(x[:_ROWS_PATCHES]), errors[:_ROWS_PATCHES], _MOST_SAMPLED)
                for each in part.members
            )
            yield replace(part, members=members), weights
