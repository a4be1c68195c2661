"""The command batch: one selection for each file and set of targets, and their summary."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import click
import pandas as pd

from mlpselect._batch.keys import cut, label, require_whole
from mlpselect._batch.run import Item, run_batch
from mlpselect._batch.summary import Row, summary_frame
from mlpselect._cli.messages import say, say_notes
from mlpselect._cli.output import check_table_writable, csv_text, json_text, write_frame
from mlpselect._cli.reading import read_file
from mlpselect._cli.task import check_settings, cluster, task_from
from mlpselect._errors import InputError
from mlpselect._files.atomic import write_atomically
from mlpselect._findings import Notice, listing
from mlpselect._table.schema import parse_columns
from mlpselect._table.task import Task
from mlpselect._text import aligned, number, significant

_HEADERS = (
    *("table", "targets", "rows", "recommended", "supported", "fresh U", "warm U"),
    *("held-out RMSE", "held-out coverage", "test RMSE", "test coverage", "flags"),
)
_MOST_OUTPUTS = 3  # in one cell
_WORDS = ("table", "targets", "recommended", "supported", "flags")


def batch(
    files: tuple[str, ...],
    target_sets: tuple[str, ...],
    workers: int | None,
    scheduler: str | None,
    save: str | None,
    output: str | None,
    form: str,
    **flags: Any,
) -> None:
    settings = check_settings(flags)
    check_table_writable(output, *files, flags["test"], flags["join"])
    frame_of = lru_cache(1)(partial(read_file, flags=flags))

    def read(table: str | pd.DataFrame, key: dict[str, Any], targets: str) -> Task:
        require_whole(key, table)
        frame = frame_of(table) if isinstance(table, str) else table
        return task_from(frame, flags | {"targets": targets}, target_sets)

    tables: list[tuple[str, Any, dict[str, Any]]] = [(file, file, {}) for file in files]
    if flags["by"] is not None:
        if files[1:]:
            raise InputError(f"--by cuts one long file, but {len(files)} were given.")
        names = list((long := frame_of(files[0])).columns)
        by = [names[j] for j in parse_columns(flags["by"], names)]
        tables = [(label(key.values()), table, key) for key, table in cut(long, by)]
    items = [
        Item(name, targets, partial(read, table, key, targets), key)
        for name, table, key in tables
        for targets in target_sets
    ]
    with cluster(scheduler) as executor:
        rows = run_batch(items, replace(settings, executor=executor), workers, save)
    frame = summary_frame(rows, by_output=len(target_sets) > 1)
    try:
        click.echo(_summary_text(rows, frame, form), nl=False)
        _say_what_happened(rows)
    finally:
        if output:
            _write_summary(rows, frame, output, form)
    if any(row["error"] for row in rows):
        raise SystemExit(2)


def _summary_text(rows: Sequence[Row], frame: pd.DataFrame, form: str) -> str:
    if form == "json":
        return json_text({"selections": rows})
    if form == "csv":
        return csv_text(frame)
    cells = [_cells(row) for row in rows]
    headers = [name for name in _HEADERS if any(each.get(name) for each in cells)]
    return (
        aligned(headers, [[each.get(name, "") for name in headers] for each in cells], _WORDS)
        + "\n"
    )


def _cells(row: Row) -> dict[str, str]:
    named = {"table": row["table"], "targets": row["targets"]}
    if row["recommended"] is None:
        return named | {"recommended": "failed"}

    def of_each_output(key: str, show: Callable[[float], str]) -> str:
        values = [value for name, value in row.items() if name.startswith(f"model_{key}_")]
        shown = ["" if value is None else show(value) for value in values[:_MOST_OUTPUTS]]
        return "/".join(shown) + "/..." * (len(values) > _MOST_OUTPUTS)

    return named | {
        "rows": str(row["n_rows"]),
        "recommended": row["network"],
        "supported": " ".join(row["supported"]),
        "fresh U": number(row["fresh_u"]),
        "warm U": number(row["warm_u"]),
        "held-out RMSE": of_each_output("held_out_rmse", significant),
        "held-out coverage": of_each_output("held_out_coverage", "{:.0%}".format),
        "test RMSE": of_each_output("test_rmse", significant),
        "test coverage": of_each_output("test_coverage", "{:.0%}".format),
        "flags": " ".join(dict.fromkeys([*row["flags"], *row["warning_codes"]])),
    }


def _say_what_happened(rows: Sequence[Row]) -> None:
    tables_with: dict[str, dict[str, None]] = {}
    for row in rows:
        for note in row["notes"] or ():
            tables_with.setdefault(note, {})[row["table"]] = None
    for note, tables in tables_with.items():
        text = f"{listing(list(tables))}: {note}"
        say_notes([Notice(text, note.code) if isinstance(note, Notice) else text])
    failed = [row for row in rows if row["error"]]
    for table, error in dict.fromkeys((row["table"], row["error"]) for row in failed):
        say(f"Error: {error}" if error.startswith(repr(table)) else f"Error: {table!r}: {error}")
    if failed:
        say(f"{len(failed)} of {len(rows)} selections failed.")


def _write_summary(rows: Sequence[Row], frame: pd.DataFrame, path: str, form: str) -> None:
    ending = Path(path).suffix.lower()
    if ending == ".json" or (form == "json" and ending not in (".csv", ".tsv", ".xlsx")):
        write_atomically(path, _summary_text(rows, frame, "json"))
        say(f"Wrote {path}")
    else:
        write_frame(frame, path)
