"""The commands optimize and effects, and the goals and spaces that suggest also takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mlpselect._checks import shown
from mlpselect._cli.flags import number_or_word
from mlpselect._cli.messages import say, say_warnings
from mlpselect._cli.output import (
    check_table_writable,
    check_writable,
    plain_records,
    show,
    write_frame,
)
from mlpselect._errors import InputError, require
from mlpselect._fitted.model import load
from mlpselect._table.schema import parse_columns
from mlpselect._text import aligned, significant

_MOST_STEPS = 10_000
_WIDEST = 100  # letters of a table, before it is turned on its side
_MOST_TURNED = 8
_PICTURES = (".png", ".svg", ".pdf")


def optimize(model: str, output: str | None, form: str, **flags: Any) -> None:
    goals, space = read_goal_flags(flags["goal"]), read_space_flags(flags["space"])
    check_table_writable(output, model)
    settings = load(model).optimize(
        goals,
        space=space,
        constraints=flags["constraint"],
        **{name: flags[name] for name in ("n", "probability", "level", "seed")},
    )
    show_frame(settings, form)
    if output is not None:
        write_frame(settings, output)


def effects(model: str, plot: str | None, output: str | None, form: str, **flags: Any) -> None:
    check_table_writable(output, model)
    check_picture("--plot", plot, model, output)
    loaded, at = load(model), read_space_flags(flags["at"], "--at")
    inputs, pair = (
        None if text is None else parse_columns(text, loaded.input_names)
        for text in (flags["inputs"], flags["pair"])
    )
    curves = loaded.effects(inputs, pair=pair, at=at, points=flags["points"], level=flags["level"])
    if form == "csv":
        show_frame(curves, form)
    else:
        try:
            indices = loaded.sensitivity(level=flags["level"])
        except InputError as error:  # too many inputs, which leaves the curves as good as ever
            raise InputError(f"{error} --format csv gives the curves alone.") from None
        both = {"sensitivity": indices, "effects": curves}
        values = {name: plain_records(frame) for name, frame in both.items()}
        show(form, values, curves, frame_text(_overview(indices, None if pair else curves)))
        say_warnings(indices.attrs["warnings"])
    if output is not None:
        write_frame(curves, output)
    if plot is not None:
        from mlpselect._report.effects import draw_effects, save_picture

        new_figure = require("matplotlib.figure", "plot").Figure
        save_picture(draw_effects(curves, None, new_figure)[0].figure, plot)
        say(f"Wrote {plot}")


def check_picture(flag: str, path: str | None, *reading: str | None) -> None:
    check_writable(flag, path, *reading)
    if path is not None and Path(path).suffix.lower() not in _PICTURES:
        raise InputError(f"{flag} {path!r} must end in one of {', '.join(_PICTURES)}.")


def _overview(indices: pd.DataFrame, curves: pd.DataFrame | None) -> pd.DataFrame:
    from mlpselect._report.effects import course_of, shares_table

    table = shares_table(indices)
    if curves is None:
        return table
    courses = {key: course_of(curve) for key, curve in curves.groupby(["output", "input"])}
    keys = zip(table["output"], table["input"], strict=True)
    table["prediction, low to high"] = [courses.get(key, "") for key in keys]
    return table[table["input"].isin(curves["input"])]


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


def show_frame(frame: pd.DataFrame, form: str) -> None:
    show(form, plain_records(frame), frame, frame_text(frame, may_turn=True))
    say_warnings(frame.attrs.get("warnings", ()))


def frame_text(frame: pd.DataFrame, *, may_turn: bool = False) -> str:
    """The frame as a table, with NAME_lower and NAME_upper in brackets after NAME."""

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return significant(value, 4) if value == value else ""
        return ("no", "yes")[value] if isinstance(value, bool) else str(value)

    columns = {str(name): list(map(cell, column.tolist())) for name, column in frame.items()}
    for name, column in frame.select_dtypes(float).items():
        if all(float(f"{value:.3g}") == value for value in column):  # round settings: 4, not 4.000
            columns[str(name)] = [f"{value:g}" for value in column]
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
        return whole if isinstance(whole := number_or_word(text), int) else float(text)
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
