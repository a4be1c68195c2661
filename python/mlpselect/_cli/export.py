"""mlpselect export"""

from __future__ import annotations

import click

from mlpselect._cli._output import check_writable, say


@click.command("export")
@click.argument("model")
@click.option(
    "--to",
    type=click.Choice(["onnx", "c"], case_sensitive=False),
    help="The form. [from the ending of --output]",
)
@click.option("--output", required=True, metavar="FILE", help="The file to write.")
@click.option("--prefix", metavar="NAME", help="What the C functions' names start with. [model]")
@click.option("--intervals", is_flag=True, help="Give C and ONNX the intervals too.")
@click.option("--level", type=float, help="The probability that an interval holds. [0.95]")
def command(
    model: str,
    to: str | None,
    output: str,
    prefix: str | None,
    intervals: bool,
    level: float | None,
) -> None:
    """Write a saved model as ONNX or as one C file.

    Both give the predictions and the outside distance, with all preprocessing included. The top of
    the C file lists the inputs and says how to try it.
    """
    from mlpselect._model.model import load

    check_writable("--output", output, model)
    load(model).export(output, to, prefix=prefix, intervals=intervals, level=level)
    say(f"Wrote {output}")
