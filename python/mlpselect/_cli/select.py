"""mlpselect select"""

from __future__ import annotations

from typing import Any

import click

from mlpselect._cli import _flags as shared
from mlpselect._cli._flags import scheduler_flag
from mlpselect._cli._selecting import run_and_show


@click.command("select", cls=shared.Command)
@click.argument("file")
@shared.targets_flag
@shared.candidate_flags
@shared.limits_flag
@shared.column_flags
@shared.test_flags
@shared.result_flags
@shared.format_flag
@shared.option_flags()
@scheduler_flag
@shared.layout_flags
def command(file: str, **flags: Any) -> None:
    """Compare models on a table, and say which to use.

    By default all other columns are inputs. Another measured output among them is a leak: leave it
    out with --exclude, or name the inputs with --inputs.

    To compare values of --prior, --activation, --components, --reduction, --transform or --noise,
    list them with commas; --components also takes a range such as 1-20. To compare --inputs or
    --preprocess, repeat the flag.
    """
    run_and_show(file, flags)
