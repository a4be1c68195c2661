"""What is wanted of the outputs."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._decide.space import by_column, read_number
from mlpselect._errors import InputError

_DIRECTIONS = {"max": 1, "min": -1}


@dataclass(frozen=True)
class Goal:
    """An output may have an aim, which is a direction or a target, and limits as well."""

    name: str
    column: int
    direction: int = 0
    target: float | None = None
    low: float = -math.inf
    high: float = math.inf
    bound: float | None = None  # what the output cannot pass in its `direction`

    def passes(self, limits: Floats) -> bool:
        """Whether it asks for values that the outputs' limits rule out."""
        return bool(self.low > limits[1, self.column] or self.high < limits[0, self.column])

    @property
    def has_aim(self) -> bool:
        return bool(self.direction) or self.target is not None

    @property
    def has_limits(self) -> bool:
        return math.isfinite(self.low) or math.isfinite(self.high)

    @property
    def limits_text(self) -> str:
        if math.isfinite(self.low) and math.isfinite(self.high):
            return f"{self.name!r} from {self.low:g} to {self.high:g}"
        side, end = ("least", self.low) if math.isfinite(self.low) else ("most", self.high)
        return f"{self.name!r} at {side} {end:g}"


def read_goals(given: Any, names: tuple[str, ...]) -> list[Goal]:
    return [_goal(names[j], j, entry) for j, entry in by_column("goals", given, names).items()]


def refuse_passing(goals: Sequence[Goal], limits: Floats | None, whose: str) -> None:
    for goal in goals:
        if limits is not None and goal.passes(limits):
            low, high = limits[:, goal.column]
            raise InputError(
                f"the goal of {goal.limits_text} contradicts {whose} limits for it, {low:g} to "
                f"{high:g}. Change the goal, or set other limits with limits= (--limits)."
            )


def _goal(name: str, column: int, entry: Any) -> Goal:
    goal, what = Goal(name, column), f"the goal for {name!r}"
    parts = checks.at_most(10, what, entry) if checks.is_list(entry) else (entry,)
    for part in [parts] if _are_limits(parts) else parts:
        if isinstance(part, list | tuple) and _are_limits(part):
            low, high = (
                free if end is None or end == free else read_number(what, end)
                for end, free in zip(part, (-math.inf, math.inf), strict=True)
            )
            goal = replace(goal, low=max(goal.low, low), high=min(goal.high, high))
            continue
        if isinstance(part, str) and part.lower() in _DIRECTIONS:
            aimed = replace(goal, direction=_DIRECTIONS[part.lower()], target=None)
        elif isinstance(part, numbers.Real) and not isinstance(part, bool):
            aimed = replace(goal, direction=0, target=read_number(what, part))
        else:
            raise InputError(
                f"{what} must be 'max', 'min', a target or (low, high), not {checks.shown(part)}."
            )
        if goal.has_aim and aimed != goal:
            raise InputError(f"the goals for {name!r} contradict each other: {list(parts)}.")
        goal = aimed
    if goal.low > goal.high:
        raise InputError(
            f"{what} contradicts itself: at least {goal.low:g}, but at most {goal.high:g}."
        )
    if goal.target is not None and not goal.low <= goal.target <= goal.high:
        raise InputError(f"the target of {goal.target:g} contradicts {goal.limits_text}.")
    if not (goal.has_aim or goal.has_limits):
        raise InputError(f"{what} asks for nothing. Give it a low or a high end, or leave it out.")
    return Goal(name, column, target=goal.low) if goal.low == goal.high else goal


def _are_limits(parts: Any) -> bool:
    return len(parts) == 2 and all(end is None or isinstance(end, numbers.Real) for end in parts)
