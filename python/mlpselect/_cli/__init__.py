"""The command line. `commands` declares each command, and names the module that does its work."""

from __future__ import annotations

import warnings
from concurrent.futures import BrokenExecutor
from typing import Any

import click

import mlpselect
from mlpselect._cli.commands import COMMANDS
from mlpselect._cli.messages import run_messages, say, standard_streams
from mlpselect._errors import ON_COMMAND_LINE, InputError, SelectionWarning, TrainingRowsWarning
from mlpselect._files.atomic import WriteError


class _Group(click.Group):
    """Turns an error into a message and an exit status: 2 for bad input, and else 1."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        before = ON_COMMAND_LINE.set(True)
        try:
            with standard_streams():
                return self._run(*args, **kwargs)
        finally:
            ON_COMMAND_LINE.reset(before)

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        try:
            with warnings.catch_warnings(), run_messages():
                # Commands print a result's warnings themselves.
                warnings.simplefilter("ignore", SelectionWarning)
                warnings.simplefilter("default", TrainingRowsWarning)
                return super().main(*args, **kwargs)
        except (WriteError, OSError, BrokenExecutor, MemoryError) as error:
            say(f"Error: {'out of memory.' if isinstance(error, MemoryError) else error}")
            raise SystemExit(1) from None
        except (InputError, ImportError) as error:
            say(f"Error: {error}")
            raise SystemExit(2) from None


def _show_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from mlpselect._core import default_threads, instruction_set

        threads = default_threads()
        details = f"{instruction_set()}, {threads} thread{'s' * (threads != 1)}"
        click.echo(f"mlpselect {mlpselect.__version__} ({details})")
        ctx.exit()


@click.group(
    "mlpselect",
    cls=_Group,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="To start, try `mlpselect demo`, and then `mlpselect train FILE --targets COLUMNS`.",
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version, the instruction set and the threads in use.",
)
def main() -> None:
    """Model a table of numbers: train predicts best, and select says which network is enough."""
