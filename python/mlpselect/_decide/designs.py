"""Runs without a goal, chosen from a pool: to fill the space, or to learn the most."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._decide.space import Space
from mlpselect._decide.surrogate import Surrogate

_PASSES = 4
_FINEST = 0.02  # of a range: closer values of an amount count as the same


def fill_space(space: Space, pool: Floats, made: Floats, count: int) -> list[int]:
    """A maximum projection design (Joseph, Gul and Ba, 2015), by exchanges.

    Its runs differ in every input, so it stays well spread if only some of them matter.
    """
    steps = np.where(space.whole, 1 / (space.widths + 1), _FINEST).clip(_FINEST)
    for j, values in space.values.items():
        steps[j] = max(1 / len(values), _FINEST)

    pool, made = space.scaled(pool), space.scaled(made)

    def crowding(run: Floats) -> Floats:
        changes = abs(pool - run)
        changes = np.where(space.inputs.is_category, changes > 0, changes / space.spans)
        return np.asarray(np.prod((1 + changes / steps) ** -2, axis=1))

    before = sum((crowding(run) for run in made), np.zeros(len(pool)))
    chosen, terms = np.full(count, -1), np.zeros((count, len(pool)))
    for _ in range(_PASSES):
        for place in range(count):
            terms[place], chosen[place] = 0, -1
            total = before + terms.sum(axis=0)
            total[chosen[chosen >= 0]] = np.inf
            chosen[place] = total.argmin()
            terms[place] = crowding(pool[chosen[place]])
    return list(chosen)


def most_informative(
    surrogates: Sequence[Surrogate], pool: Floats, pending: Floats, count: int, chances: Floats
) -> list[int]:
    """Each run in turn takes the most off the functions' variance over the pool (Cohn, 1996).

    `chances` are those of the pool's runs giving a result.
    """
    z, covariances = np.vstack([pool, pending]), []
    for each in surrogates:
        offsets = each.means(z) - each.means(z).mean(axis=0)
        total = sum((process.covariance(z, z) for process in each.processes), offsets.T @ offsets)
        covariances.append(total / len(offsets))
    noises = [each.noise.mean() + 1e-8 for each in surrogates]

    def observe(run: int) -> None:
        for covariance, noise in zip(covariances, noises, strict=True):
            covariance -= np.outer(
                covariance[run], covariance[run] / (covariance[run, run] + noise)
            )

    for run in range(len(pool), len(z)):
        observe(run)
    chosen: list[int] = []
    own = slice(len(pool))
    for _ in range(count):
        worth = chances * sum(
            chances @ covariance[own, own] ** 2 / (np.diagonal(covariance)[own] + noise)
            for covariance, noise in zip(covariances, noises, strict=True)
        )
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
        observe(chosen[-1])
    return chosen
