"""The distance from the training rows, as steps of a program."""

from __future__ import annotations

import math

import numpy as np

from mlpselect._export.operations import carried_out
from mlpselect._export.program import Values, join
from mlpselect._export.reading import Row, after_steps
from mlpselect._export.spreads import by_weights
from mlpselect._model.domain.distance import FARTHEST
from mlpselect._model.domain.leverage import Leverage, whitening
from mlpselect._operations import Monomials


def distance(row: Row) -> Values:
    domain = row.trained.domain.get()
    u = (after_steps(row.encoded(domain.columns), domain.steps) - domain.centre) / domain.scale
    u = u.clip(-FARTHEST, FARTHEST)
    along = u @ domain.basis
    scores, landmarks = along / domain.deviations, domain.landmarks
    squares = scores.then("distances", len(landmarks), landmarks, np.ones(scores.size))
    lengths = [scores.length(), (u - along @ domain.basis.T).length(), squares.fold("min")("sqrt")]
    if domain.relations.size:
        lengths.append((carried_out(u, [Monomials(domain.terms)]) @ domain.relations).length())
    ratios = [join(lengths) / domain.limits[: len(lengths)]]
    if domain.leverage is not None:
        ratios.append(_leverage(row, domain.leverage))
    if domain.holes is not None:
        columns, middles, halves = domain.holes.T
        ratios.append(2 - (u.take(columns) - middles)("abs") / halves)
    if domain.constants.size:
        changes = (row.encoded(domain.constant_columns) - domain.constants)("abs")
        ratios.append(changes("min", FARTHEST * domain.tolerances) / domain.tolerances)
    return join(ratios).fold("max")


def _leverage(row: Row, leverage: Leverage) -> Values:
    member = leverage.member
    if not member.inputs.width:
        return row.x.program.values(leverage.ratio(np.zeros((1, 0))))
    z = row.standardised(member.inputs).clip(-FARTHEST, FARTHEST)
    moves = [each @ leverage.probes for each in by_weights(member, z, whitening(member).T)]
    return join(moves).length() / (math.sqrt(len(moves)) * leverage.limit)
