"""mlpselect units"""

from __future__ import annotations

from typing import Any

import click

from mlpselect._cli import _flags as shared
from mlpselect._cli._output import csv_text, json_text, say_notes, say_warnings
from mlpselect._errors import InputError
from mlpselect._spec.options import DECLARED, NETWORK
from mlpselect._spec.words import read_range
from mlpselect._unit_count.settings import (
    DEFAULT_BOUND,
    DEFAULT_ETA,
    FIXED_OPTIONS,
    OPTION_KINDS,
    PENALTIES,
)


@click.command("units", cls=shared.Command)
@click.argument("file")
@shared.targets_flag
@shared.exclude_flag
@click.option("--max-units", type=int, help="The largest size tried. [10; fewer on short tables]")
@click.option(
    "--penalty",
    type=click.Choice(list(PENALTIES), case_sensitive=False),
    default="bic",
    help="The price of a weight. [bic]",
)
@click.option(
    "--noise-variance",
    metavar="NUMBERS",
    help="The known variance of the noise, or one for each output. [estimated]",
)
@click.option(
    "--bound",
    default=DEFAULT_BOUND,
    help=f"The largest size of any standardised weight. [{DEFAULT_BOUND:g}]",
)
@click.option(
    "--eta",
    default=DEFAULT_ETA,
    help=f"The least norm of a unit's input weights. [{DEFAULT_ETA:g}]",
)
@shared.format_flag
@shared.option_flags(OPTION_KINDS, without=FIXED_OPTIONS)
@shared.layout_flags
def command(
    file: str,
    max_units: int | None,
    penalty: str,
    noise_variance: str | None,
    bound: float,
    eta: float,
    form: str,
    **flags: Any,
) -> None:
    """Estimate the true number of hidden units.

    This assumes that the data come from a network of one hidden layer, plus Gaussian noise. To
    find the network that predicts best, use select.
    """
    from mlpselect._cli._task import read_task
    from mlpselect._unit_count.estimate import estimate_text, estimate_units

    _refuse_comparisons(flags)
    variance = None if noise_variance is None else _read_variances(noise_variance)
    task = read_task(file, flags)
    say_notes(task.notes)
    estimate = estimate_units(
        task.X,
        task.Y,
        max_units,
        penalty=penalty,
        noise_variance=variance,
        bound=bound,
        eta=eta,
        **task.options,
    )
    if form == "json":
        click.echo(json_text(estimate.to_dict()))
    elif form == "csv":
        frame = estimate.to_frame().reset_index()
        click.echo(csv_text(frame.assign(chosen=frame["units"] == estimate.units)), nl=False)
    else:
        click.echo(estimate_text(estimate))
    say_warnings(estimate.warnings)


def _refuse_comparisons(flags: dict[str, Any]) -> None:
    for name, values in flags.items():
        if name in DECLARED and DECLARED[name].metadata["kind"] == NETWORK:
            lists = name not in ("inputs", "preprocess") and any(
                "," in each or read_range(each)[1:] for each in values
            )
            if lists or len(values) > 1:
                raise InputError(f"units takes one value of --{name}. To compare, use select.")


def _read_variances(text: str) -> float | list[float]:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"--noise-variance takes numbers with commas between, such as 0.25,4, not {text!r}."
        ) from None
    return values if len(values) > 1 else values[0]
