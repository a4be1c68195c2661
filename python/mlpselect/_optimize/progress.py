"""Where a campaign stands: its best run so far, and what the next runs are expected to add."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._findings import Finding, listing
from mlpselect._optimize.campaign import Campaign
from mlpselect._optimize.goals import Goal, meets
from mlpselect._text import significant


def best_rows(results: Floats, goals: Sequence[Goal]) -> dict[str, int]:
    """For each aim, by name, the row with its best result among those that meet all limits."""
    is_met, rows = meets(goals, results), {}
    for goal in goals:
        merits = np.where(is_met, goal.merit(results[:, goal.column]), np.nan)
        if goal.has_aim and not np.isnan(merits).all():
            rows[goal.name] = int(np.nanargmax(merits))
    return rows


def best_runs(campaign: Campaign, goals: Sequence[Goal]) -> list[Finding]:
    """The best run for each aim. Failing that, the one deepest inside the limits, or nearest."""
    y, limited = campaign.results, [goal for goal in goals if goal.has_limits]

    def described(row: int) -> str:
        results = [f"{g.name} {y[row, g.column]:.4g}" for g in goals if y[row, g.column] > -np.inf]
        settings = [
            f"{name} {value if isinstance(value, str) else format(value, 'g')}"
            for name, (value,) in campaign.inputs.columns(campaign.done[[row]]).items()
        ]
        number = campaign.done_rows[row] + 1
        return f"row {number}, with {', '.join(results)} (at {listing(settings, 12, str)})"

    if rows := best_rows(y, goals):
        key = "best_run.within" if limited else "best_run"
        return [Finding(key, name=name, run=described(row)) for name, row in rows.items()]
    if not limited or not len(known := np.flatnonzero(_are_measured(y, limited))):
        return []
    margins = [
        np.minimum(own - goal.low, goal.high - own) / (own.std() or 1)
        for goal in limited
        for own in [y[known, goal.column]]
    ]
    run, count = described(known[np.min(margins, axis=0).argmax()]), int(meets(goals, y).sum())
    return [Finding("best_run.safest" if count else "best_run.nearest", run=run, count=count)]


def expected_gains(
    goals: Sequence[Goal], drawn: Floats, best: Mapping[str, int], count: int
) -> dict[str, float]:
    """For each aim in `best`, the mean rise of its best true value among runs within the limits.

    `drawn` is scenarios x runs x outputs, and its last `count` runs are the new ones. An aim's
    `best` run so far counts as within the limits, as it was measured to be.
    """
    is_met, gains = meets(goals, drawn), {}
    for goal in (each for each in goals if each.name in best):
        merits = goal.merit(drawn[..., goal.column])
        allowed = np.where(is_met, merits, -np.inf)
        before = np.maximum(allowed[:, :-count].max(axis=1), merits[:, best[goal.name]])
        gains[goal.name] = float((allowed[:, -count:].max(axis=1) - before).clip(min=0).mean())
    return gains


def gain_findings(gains: Mapping[str, float]) -> list[Finding]:
    texts = [f"{name!r} by about {significant(gain, 2)}" for name, gain in gains.items()]
    return [Finding("expected_gain", gains=" and ".join(texts))]


def _are_measured(results: Floats, goals: Sequence[Goal]) -> Bools:
    return np.asarray(~np.isnan(results[:, [goal.column for goal in goals]]).any(axis=1))
