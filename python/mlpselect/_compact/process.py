"""A Gaussian process on made-up points, fitted to exact values by least squares."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._compact.ladder import Lesson
from mlpselect._core.gaussian_process import STARTING_ROWS, ProcessJob
from mlpselect._predictors.gaussian_process import ProcessMember

MOST_POINTS = 1_000  # their fit takes about a second for each output
# For each output, a point takes three cells of a workbook's row. For each input, it takes a number.
_MOST_TIMES_OUTPUTS, _MOST_TIMES_INPUTS = 3_000, 10_000
# In deviations, or in length scales if those are less. On a grid, a made-up row is a run.
_SCATTER = 0.25
_RIDGE = 1e-10  # of a column's length: larger coefficients would cancel all their digits


def processes(lesson: Lesson, rest: Floats, rng: np.random.Generator) -> Iterator[ProcessMember]:
    """On a quarter, a half and all of the points. Only their `outputs` mean anything."""
    from scipy.linalg import solve_triangular
    from scipy.spatial.distance import cdist

    taught, d = slice(lesson.kept_aside, None), rest.shape[1]
    z, rest, roots = lesson.z[taught], rest[taught], np.sqrt(lesson.weights[taught])
    distinct = np.sort(np.unique(z, axis=0, return_index=True)[1])
    some, scaled = distinct[:STARTING_ROWS], rest / np.maximum(rest.std(axis=0), 1e-300)
    (fit,) = ProcessJob.run([ProcessJob.of(z[some], scaled[some], np.ones(len(some)), 0)], 1)
    lengths = np.exp(fit.logs[..., :-2].mean(axis=1))
    most = min(MOST_POINTS, _MOST_TIMES_OUTPUTS // d, _MOST_TIMES_INPUTS // z.shape[1])
    points = z[rng.permutation(distinct)[:most]]
    points += _SCATTER * lengths.min(axis=0).clip(max=1) * rng.standard_normal(points.shape)

    triangles = []
    for j, rates in enumerate(np.sqrt(5) / lengths):
        s = cdist(z * rates, points * rates)
        system = np.column_stack([(1 + s + s * s / 3) * np.exp(-s), rest[:, j]]) * roots[:, [j]]
        ridge = _RIDGE * np.sqrt(len(z)) * np.eye(len(points), len(points) + 1)
        triangles.append(np.asarray(np.linalg.qr(np.vstack([system, ridge]), mode="r")))
    logs = np.pad(np.log(lengths), [(0, 0), (0, 2)])[:, None]
    for n in (-(-len(points) // part) for part in (4, 2, 1)):
        own = np.array([[solve_triangular(each[:n, :n], each[:n, -1])] for each in triangles])
        yield ProcessMember(lesson.inputs, points[:n], 0.0, logs, own, own, np.eye(d), True)
