"""The flags that say what is wanted and what is allowed, and how their results are shown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from mlpselect._checks import shown
from mlpselect._cli import _flags as shared
from mlpselect._cli._output import csv_text, json_text, plain_records, say_warnings
from mlpselect._errors import InputError
from mlpselect._text import aligned, significant

if TYPE_CHECKING:
    import pandas

_MOST_STEPS = 10_000
_WIDEST = 100  # letters of a table, before it is turned on its side
_MOST_TURNED = 8

space_flag = click.option(
    "--space",
    multiple=True,
    metavar="INPUT=VALUES",
    help="A range such as time=10:60, steps such as time=10:60:5, a list such as solvent=water,"
    "ethanol, or one fixed value. Repeat it for others. [what the rows span]",
)
goal_flags = shared.together(
    [
        click.option(
            "--goal",
            multiple=True,
            metavar="OUTPUT=AIM",
            help="max, min, a target, or limits such as ph=6.8:7.2 or cost=:40. Repeat it.",
        ),
        space_flag,
        click.option(
            "--constraint",
            multiple=True,
            metavar="TEXT",
            help="Linear in the inputs, such as 'a + 2*b <= 10'. Repeat it for others.",
        ),
        click.option("--n", "-n", type=int, default=1, help="How many settings. [1]"),
    ]
)


def read_goal_flags(texts: Iterable[str]) -> dict[str, list[Any]]:
    goals: dict[str, list[Any]] = {}
    for text in texts:
        name, aim = _split("--goal", text, "yield=max, ph=7 or ph=6.8:7.2")
        is_limits = aim.count(":") == 1
        ends = tuple(_number("--goal", text, end) for end in aim.split(":")) if is_limits else ()
        goals.setdefault(name, []).append(ends or _number_or_word(aim))
        if sum(isinstance(each, int | float) for each in goals[name]) > 1:
            raise InputError(f"the goals for {name!r} contradict each other: it has two targets.")
    return goals


def read_space_flags(texts: Iterable[str], flag: str = "--space") -> dict[str, Any]:
    space: dict[str, Any] = {}
    for text in texts:
        name, values = _split(flag, text, "time=10:60, solvent=water,ethanol or speed=3")
        if name in space:
            raise InputError(f"{flag} names {name!r} more than once.")
        parts = [_number_or_word(part.strip()) for part in values.split(":")]
        if len(parts) in (2, 3) and not all(isinstance(part, str) and part for part in parts):
            ends = [_number(flag, text, part) for part in values.split(":")]
            space[name] = _steps(flag, text, *ends) if ends[2:] else tuple(ends)
        else:
            listed = [_number_or_word(part.strip()) for part in values.split(",")]
            space[name] = listed if listed[1:] else listed[0]
    return space


def show_frame(frame: pandas.DataFrame, form: str, *, may_turn: bool = False) -> None:
    if form == "csv":
        click.echo(csv_text(frame), nl=False)
    elif form == "json":
        click.echo(json_text(plain_records(frame)))
    else:
        click.echo(frame_text(frame, may_turn=may_turn))
    say_warnings(frame.attrs.get("warnings", ()))


def frame_text(frame: pandas.DataFrame, *, may_turn: bool = False) -> str:
    """NAME_lower and NAME_upper go in brackets after NAME, and empty columns are left out."""

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return significant(value, 4) if value == value else ""
        return ("no", "yes")[value] if isinstance(value, bool) else str(value)

    columns = {str(name): list(map(cell, column.tolist())) for name, column in frame.items()}
    words: Sequence[str] = [str(n) for n, column in frame.items() if column.dtype.kind not in "fiu"]
    for name in list(columns):
        if {name, f"{name}_lower", f"{name}_upper"} <= columns.keys():
            ends = zip(
                columns[name],
                columns.pop(f"{name}_lower"),
                columns.pop(f"{name}_upper"),
                strict=True,
            )
            columns[name] = [centre and f"{centre} ({low} to {high})" for centre, low, high in ends]
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    text = aligned(list(columns), list(zip(*columns.values(), strict=True)), left=words)
    if may_turn and len(text.partition("\n")[0]) > _WIDEST and len(frame) <= _MOST_TURNED:
        headers = ["setting", *map(str, range(1, len(frame) + 1))]
        return aligned(headers, [[name, *cells] for name, cells in columns.items()], ["setting"])
    return text


def _split(flag: str, text: str, examples: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.rpartition("="))
    if not name or not value or name.endswith(("<", ">")):
        raise InputError(f"{flag} is written as in {examples}, not {shown(text)}.")
    return name, value


def _number_or_word(text: str) -> float | str:
    try:
        return whole if isinstance(whole := shared.number_or_word(text), int) else float(text)
    except ValueError:
        return text


def _number(flag: str, text: str, part: str) -> float | None:
    if isinstance(value := _number_or_word(part.strip()), str) and value:
        raise InputError(f"in {flag} {shown(text)}, {value!r} is not a number.")
    return None if isinstance(value, str) else value


def _steps(flag: str, text: str, *ends: float | None) -> list[float]:
    low, high, step = (float("nan") if end is None else end for end in ends)
    if not (step > 0 and 0 <= (high - low) / step < _MOST_STEPS):
        raise InputError(
            f"{flag} {shown(text)} must be LOW:HIGH:STEP, with up to {_MOST_STEPS:,} steps upwards."
        )
    return [float(f"{low + k * step:.12g}") for k in range(int((high - low) / step + 1e-9) + 1)]
