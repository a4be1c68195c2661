"""mlpselect train"""

from __future__ import annotations

from typing import Any

import click

from mlpselect._cli import _flags as shared
from mlpselect._cli._flags import scheduler_flag
from mlpselect._cli._selecting import run_and_show
from mlpselect._spec.options import NOT_FOR_TRAIN


@click.command("train", cls=shared.Command)
@click.argument("file")
@shared.targets_flag
@shared.limits_flag
@shared.column_flags
@shared.test_flags
@shared.result_flags
@shared.format_flag
@shared.option_flags(without=NOT_FOR_TRAIN)
@scheduler_flag
@shared.layout_flags
def command(file: str, **flags: Any) -> None:
    """Fit the model that predicts best, with nothing to choose.

    By default all other columns are inputs. Another measured output among them is a leak: leave it
    out with --exclude, or name the inputs with --inputs.

    Replicates are found and held out together; --groups none leaves them apart.
    """
    run_and_show(file, flags | {"train": True})
