"""mlpselect suggest"""

from __future__ import annotations

from typing import Any

import click

from mlpselect._cli import _flags as shared
from mlpselect._cli._goals import (
    goal_flags,
    read_goal_flags,
    read_space_flags,
    show_frame,
)
from mlpselect._cli._output import check_writable, say_notes, write_frame
from mlpselect._files.workbook import names_workbook
from mlpselect._spec.options import DECLARED

_OPTIONS = ("seed", "threads", "inputs", "categorical")


@click.command("suggest", cls=shared.Command)
@click.argument("files", metavar="[FILE]...", nargs=-1)
@goal_flags
@shared.list_flag("--targets", metavar="COLUMNS", help="The result columns. [those with a goal]")
@shared.exclude_flag
@shared.limits_flag
@click.option("--candidates", metavar="FILE", help="Choose among the rows of this table.")
@click.option(
    "--keep-relations/--no-keep-relations",
    default=None,
    help="Obey the equations that all rows so far do, such as a mixture's total. [on]",
)
@click.option("--output", metavar="FILE", help="Write the runs to this .csv or .xlsx, to fill in.")
@shared.format_flag
@shared.option_flags(without=DECLARED.keys() - set(_OPTIONS))
@shared.layout_flags
def command(files: tuple[str, ...], output: str | None, form: str, **flags: Any) -> None:
    """Choose the next experiments.

    The files together are the campaign. A row without results is pending, and one with the word
    'failed' for a result is not tried again. Name every result column in --targets or --goal, or it
    is taken for an input. With no file, --space gives a first design.

    --output keeps the campaign's definition with the runs, so later rounds need only the files. A
    flag changes it, and 'none' clears --goal, --space, --constraint, --limits or --candidates.
    """
    from mlpselect._cli._campaign import (
        as_flags,
        changed_by,
        changes,
        latest_record,
        read_sheets,
        to_keep,
    )
    from mlpselect._cli._task import read_limits
    from mlpselect._files.campaign_record import record_text
    from mlpselect._optimize.suggest import suggest
    from mlpselect._table.values import read_codes

    kept, source = latest_record(files)
    flags |= changed_by(kept, flags)
    check_writable("--output", output, *files, flags["candidates"], flags.get("join"))
    names_workbook(output)
    if kept:
        say_notes([f"The campaign, as kept with {source!r}: {as_flags(kept)}"])
    goals, space = read_goal_flags(flags["goal"]), read_space_flags(flags["space"])
    limits = read_limits(flags)
    sheets = read_sheets(files, list(goals), list(space), flags, kept)
    flags |= {"targets": sheets.targets, "inputs": sheets.inputs, "categorical": sheets.categorical}
    say_notes([*changes(kept, flags), *sheets.notes])
    runs = suggest(
        sheets.table[sheets.inputs],
        sheets.table[sheets.targets] if sheets.targets else None,
        goals,
        n=flags["n"],
        space=space,
        constraints=flags["constraint"],
        limits=limits,
        candidates=sheets.candidates,
        keep_relations=flags["keep_relations"],
        inputs=sheets.inputs,
        categorical=sheets.categorical or None,
        missing=read_codes(flags["missing"]),
        seed=flags["seed"] or 0,
        threads=flags["threads"],
    )
    if output is None and form == "csv":
        show_frame(sheets.to_fill_in(runs), form)
    else:
        show_frame(runs, form, may_turn=True)
    if output is not None:
        record = record_text(to_keep(flags, output), kept.get("round", 0) + 1)
        write_frame(sheets.to_fill_in(runs), output, record)
