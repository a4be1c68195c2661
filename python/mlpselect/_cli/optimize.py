"""mlpselect optimize"""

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
from mlpselect._cli._output import check_writable, write_frame
from mlpselect._files.workbook import names_workbook


@click.command("optimize", cls=shared.Command)
@click.argument("model")
@goal_flags
@click.option("--probability", type=float, help="The least chance that a run meets all limits.")
@shared.level_flag
@click.option("--output", metavar="FILE", help="Also write the settings to this .csv or .xlsx.")
@shared.format_flag
@click.option("--seed", type=int, default=0, help="Seed of the search. [0]")
def command(model: str, output: str | None, form: str, **flags: Any) -> None:
    """Find the settings that best meet the goals.

    With limits alone, the best is the likeliest to meet them all. Where aims compete, --n gives
    that many points of the trade-off front, the best compromise first.
    """
    from mlpselect._fitted.model import load

    goals, space = read_goal_flags(flags["goal"]), read_space_flags(flags["space"])
    check_writable("--output", output, model)
    names_workbook(output)
    settings = load(model).optimize(
        goals,
        space=space,
        constraints=flags["constraint"],
        **{name: flags[name] for name in ("n", "probability", "level", "seed")},
    )
    show_frame(settings, form, may_turn=True)
    if output is not None:
        write_frame(settings, output)
