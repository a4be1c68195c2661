"""mlpselect effects"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlpselect._cli import _flags as shared
from mlpselect._cli._goals import frame_text, read_space_flags, show_frame
from mlpselect._cli._output import (
    check_writable,
    json_text,
    plain_records,
    say,
    say_warnings,
    write_frame,
)
from mlpselect._errors import InputError
from mlpselect._files.workbook import names_workbook

if TYPE_CHECKING:
    import pandas

_PICTURES = (".png", ".svg", ".pdf")


@click.command("effects", cls=shared.Command)
@click.argument("model")
@shared.list_flag("--inputs", metavar="COLUMNS", help="The inputs to move. [all]")
@shared.list_flag("--pair", metavar="A,B", help="Move these two together, for contours.")
@click.option("--at", multiple=True, metavar="INPUT=VALUE", help="Hold an input here. [typical]")
@click.option("--points", type=int, default=25, help="Along each curve. [25]")
@shared.level_flag
@click.option("--plot", metavar="FILE", help="Draw the effects in this .png, .svg or .pdf.")
@click.option("--output", metavar="FILE", help="Write the curves to this .csv or .xlsx.")
@shared.format_flag
def command(model: str, plot: str | None, output: str | None, form: str, **flags: Any) -> None:
    """Show what each input does to each output.

    The table has each input's share of each output's variance, and the prediction at the two ends
    of its range. --format csv gives the whole curves, and json gives both.
    """
    from mlpselect._fitted.model import load
    from mlpselect._table.schema import parse_columns

    check_writable("--output", output, model)
    check_writable("--plot", plot, model, output)
    names_workbook(output)
    if plot is not None and Path(plot).suffix.lower() not in _PICTURES:
        raise InputError(f"--plot {plot!r} must end in one of {', '.join(_PICTURES)}.")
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
        if form == "json":
            click.echo(json_text({name: plain_records(frame) for name, frame in both.items()}))
        else:
            click.echo(frame_text(_overview(indices, None if pair else curves)))
        say_warnings(indices.attrs["warnings"])
    if output is not None:
        write_frame(curves, output)
    if plot is not None:
        from mlpselect._report.effects import save_picture

        save_picture(curves, plot)
        say(f"Wrote {plot}")


def _overview(indices: pandas.DataFrame, curves: pandas.DataFrame | None) -> pandas.DataFrame:
    from mlpselect._report.effects import course_of, shares_table

    table = shares_table(indices)
    if curves is None:
        return table
    courses = {key: course_of(curve) for key, curve in curves.groupby(["output", "input"])}
    keys = zip(table["output"], table["input"], strict=True)
    table["prediction, low to high"] = [courses.get(key, "") for key in keys]
    return table[table["input"].isin(curves["input"])]
