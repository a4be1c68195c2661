"""Each command's flags and help. The work is imported on a call, so that --help loads no NumPy."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

import click
from click import argument, option

from mlpselect._cli.flags import (
    Command,
    candidate_flags,
    column_flags,
    exclude_flag,
    format_flag,
    goal_flag,
    goal_flags,
    layout_flags,
    level_flag,
    limits_flag,
    list_flag,
    option_flags,
    result_flags,
    scheduler_flag,
    targets_flag,
    test_flags,
    train_flags,
)
from mlpselect._settings import DECLARED, NOT_FOR_TRAIN, RUNNING
from mlpselect._unit_count.settings import (
    DEFAULT_BOUND,
    DEFAULT_ETA,
    FIXED_OPTIONS,
    OPTION_KINDS,
    PENALTIES,
)

COMMANDS: list[click.Command] = []


def _command(module: str) -> Callable[[Callable[[], None]], None]:
    """Declares a command. The function of its name in that module is called with the flags."""

    def declare(function: Callable[[], None]) -> None:
        def run(**flags: Any) -> None:
            getattr(import_module(f"mlpselect._cli.{module}"), function.__name__)(**flags)

        COMMANDS.append(click.command(cls=Command)(function))
        COMMANDS[-1].callback = run

    return declare


@_command("fitting")
@argument("file")
@targets_flag
@candidate_flags
@limits_flag
@column_flags
@test_flags
@result_flags
@format_flag
@option_flags()
@scheduler_flag
@layout_flags
def select() -> None:
    """Compare models on a table, and say which to use.

    By default all other columns are inputs. Another measured output among them is a leak: leave it
    out with --exclude, or name the inputs with --inputs.

    To compare values of --prior, --activation, --components, --reduction, --transform or --noise,
    list them with commas; --components also takes a range such as 1-20. To compare --inputs or
    --preprocess, repeat the flag.
    """


@_command("fitting")
@argument("files", metavar="FILE...", nargs=-1, required=True)
@list_flag(
    "--targets",
    metavar="COLUMNS",
    help="The outputs: names, positions from 1 or first:last ranges, with commas between. "
    "[a campaign's results]",
)
@limits_flag
@column_flags
@list_flag("--blocks", metavar="COLUMNS", help="Each run's day or batch, to be averaged over.")
@test_flags
@result_flags
@option("--details", is_flag=True, help="Also print the candidates and the model's figures.")
@format_flag
@option_flags(without=NOT_FOR_TRAIN)
@scheduler_flag
@layout_flags
def train() -> None:
    """Fit the model that predicts best, with nothing to choose.

    By default all other columns are inputs. Another measured output among them is a leak: leave it
    out with --exclude, or name the inputs with --inputs.

    Replicates are found and held out together; --groups none leaves them apart.

    Several files are one table. Sheets from suggest bring their campaign's inputs and results, and
    rows without a result are set aside as pending.
    """


@_command("fitting")
@argument("file")
@targets_flag
@candidate_flags
@train_flags
@column_flags
@option("--outer-folds", default="5", help="A number, 'loo' or 'venetian:5'. [5]")
@level_flag
@format_flag
@option_flags()
@scheduler_flag
@layout_flags
def assess() -> None:
    """Measure the error to publish, by nested cross-validation.

    The whole of `mlpselect select` (or `train`), with the same flags, is run once for each outer
    fold without that fold's rows, and its model is scored on them.
    """


@_command("fitting")
@argument("file")
@targets_flag
@option(
    "--hidden", required=True, metavar="SIZE", help="The network, such as 4 or 6x3; 0 is linear."
)
@limits_flag
@column_flags
@test_flags
@option("--save", metavar="MODEL", help="Write the model of the inputs kept to this file.")
@format_flag
@option_flags(without=["preprocess", "refit", "confirm"])
@scheduler_flag
@layout_flags
def eliminate() -> None:
    """Find the fewest inputs that one network needs.

    Inputs are removed step by step, those that the network would miss least first. Every fold
    repeats the elimination on its own rows, so the scores hold for new rows.
    """


@_command("fitting")
@argument("file")
@targets_flag
@exclude_flag
@option("--max-units", type=int, help="The largest size tried. [10; fewer on short tables]")
@option(
    "--penalty",
    type=click.Choice(list(PENALTIES), case_sensitive=False),
    default="bic",
    help="The price of a weight. [bic]",
)
@option(
    "--noise-variance",
    metavar="NUMBERS",
    help="The known variance of the noise, or one for each output. [estimated]",
)
@option(
    "--bound",
    default=DEFAULT_BOUND,
    help=f"The largest size of any standardised weight. [{DEFAULT_BOUND:g}]",
)
@option(
    "--eta",
    default=DEFAULT_ETA,
    help=f"The least norm of a unit's input weights. [{DEFAULT_ETA:g}]",
)
@format_flag
@option_flags(OPTION_KINDS, without=FIXED_OPTIONS)
@layout_flags
def units() -> None:
    """Estimate the true number of hidden units.

    This assumes that the data come from a network of one hidden layer, plus Gaussian noise. To
    find the network that predicts best, use select.
    """


@_command("fitting")
@format_flag
@option_flags([RUNNING])
def demo() -> None:
    """Predict fat and protein from the Tecator meat spectra, with train and then with select.

    JSON and CSV hold the selection alone.
    """


@_command("batch")
@argument("files", nargs=-1, required=True)
@option(
    "--targets",
    "target_sets",
    required=True,
    multiple=True,
    metavar="COLUMNS",
    help="The outputs, as for select. Repeat it for a selection for each set.",
)
@list_flag(
    "--by", metavar="COLUMNS", help="Cut one long file into a table for each value of these."
)
@candidate_flags
@train_flags
@column_flags
@test_flags
@option("--workers", type=int, help="Share the tables among this many processes.")
@scheduler_flag
@option("--save", metavar="FOLDER", help="Write each model into this folder, for predict.")
@option("--output", metavar="FILE", help="Write the summary to this .csv, .xlsx or .json file.")
@format_flag
@option_flags()
@layout_flags
def batch() -> None:
    """Run select, or train, on each of many tables, and sum up the results.

    A bad file is named and the others go on; the exit status is then 2. Each table gets the whole
    time budget. With --checkpoint, a rerun skips what is finished.
    """


@_command("saved")
@argument("model")
@argument("file")
@option(
    "--output", metavar="FILE", help="Write to this .csv, .tsv, .json or .xlsx. [standard output]"
)
@level_flag
@option("--drop-missing", is_flag=True, help="Leave out, and count, rows that lack an input.")
@option(
    "--groups",
    metavar="[COLUMN]",
    is_flag=False,
    flag_value="",
    help="One answer for each sample in this column, with the spread of its scans. Alone, it "
    "takes the samples' names. Scans X.0 and X.1 are sample X.",
)
@layout_flags
def predict() -> None:
    """Predict the rows of a table, with intervals.

    Inputs are found by name, and the other columns are copied through. A row whose distance is
    above 1 lies outside the training data, and is marked. A model from train also predicts rows
    that lack some inputs.

    MODEL may be the folder that batch saved to. Each row then goes to the model of its own table,
    by the batch's --by columns, or else by a column called table.
    """


@_command("saved")
@argument("model")
@argument("file")
@list_flag(
    "--targets",
    metavar="COLUMNS",
    help="The observed values, in the order of the model's outputs. [the outputs' own names]",
)
@level_flag
@option("--drop-missing", is_flag=True, help="Leave out, and count, rows that lack a value.")
@option("--report", metavar="HTML", help="Write a report to this file.")
@format_flag
@layout_flags
def score() -> None:
    """Score a saved model on new rows whose outputs are known.

    For each output: RMSE, bias, SEP, slope, R², RPD and the share of rows inside their intervals.
    A warning says if there is a bias or a slope, or if the error has grown.
    """


@_command("saved")
@argument("model")
@argument("file")
@option("--original", metavar="FILE", help="The same samples on the original instrument.")
@list_flag(
    "--targets",
    metavar="COLUMNS",
    help="FILE's reference values, in the order of the model's outputs. [their own names, if any]",
)
@option("--save", "--output", required=True, metavar="MODEL", help="The file to write.")
@format_flag
@layout_flags
def transfer() -> None:
    """Carry a saved model over to another instrument.

    FILE holds a few samples as the new instrument scans them. Their reference values correct the
    bias and slope. With --original the spectra are standardised, which does better.
    """


@_command("saved")
@argument("model")
@option(
    "--to",
    type=click.Choice(["html", "xlsx", "c", "onnx"], case_sensitive=False),
    help="The form. [from the ending of --output]",
)
@option("--output", required=True, metavar="FILE", help="The file to write.")
@option("--prefix", metavar="NAME", help="What the C functions' names start with. [model]")
@option("--intervals", is_flag=True, help="Give C and ONNX the intervals too.")
@option("--level", type=float, help="The probability that an interval holds. [0.95]")
@goal_flag
@option("--exact", is_flag=True, help="Export the model itself, even with training rows.")
@option("--compact", is_flag=True, help="Export a small network that imitates the model.")
@option("--loss", type=float, help="The share by which its RMSE may rise. [0.02]")
@option("--max-weights", type=int, metavar="N", help="The most weights it may have. [1000]")
@option("--rows", metavar="FILE", help="Inputs to imitate on. [made-up ones]")
@option("--save", metavar="FILE", help="Save the compact model too.")
@layout_flags
def export() -> None:
    """Write a saved model as a web page, a workbook, one C file or ONNX.

    Each gives the predictions and the outside distance, with all preprocessing included. The page
    has a slider for each input, works offline, and shows the limits of any --goal. The
    workbook has plain formulas. The top of the C file lists the inputs and says how to try it.

    None holds a training row: a model that needs its rows is imitated, and the loss is stated.
    """


@_command("goals")
@argument("model")
@goal_flags
@option("--n", "-n", type=int, default=1, help="How many settings. [1]")
@option("--probability", type=float, help="The least chance that a run meets all limits.")
@level_flag
@option("--output", metavar="FILE", help="Also write the settings to this .csv or .xlsx.")
@format_flag
@option("--seed", type=int, default=0, help="Seed of the search. [0]")
def optimize() -> None:
    """Find the settings that best meet the goals.

    With limits alone, the best is the likeliest to meet them all. Where aims compete, --n gives
    that many points of the trade-off front, the best compromise first.
    """


@_command("goals")
@argument("model")
@list_flag("--inputs", metavar="COLUMNS", help="The inputs to move. [all]")
@list_flag("--pair", metavar="A,B", help="Move these two together, for contours.")
@option("--at", multiple=True, metavar="INPUT=VALUE", help="Hold an input here. [typical]")
@option("--points", type=int, default=25, help="Along each curve. [25]")
@level_flag
@option("--plot", metavar="FILE", help="Draw the effects in this .png, .svg or .pdf.")
@option("--output", metavar="FILE", help="Write the curves to this .csv or .xlsx.")
@format_flag
def effects() -> None:
    """Show what each input does to each output.

    The table has each input's share of each output's variance, and the prediction at the two ends
    of its range. --format csv gives the whole curves, and json gives both.
    """


@_command("campaign")
@argument("kind", type=click.Choice(["contours", "overlay", "front"]))
@argument("model")
@argument("files", metavar="[FILE]...", nargs=-1)
@option("--output", required=True, metavar="FILE", help="The .png, .svg or .pdf to write.")
@goal_flag
@list_flag("--pair", metavar="A,B", help="Two inputs, or three parts of a mixture. [the first]")
@option("--at", multiple=True, metavar="INPUT=VALUE", help="Hold an input here.")
@layout_flags
def plot() -> None:
    """Draw a saved model, with the runs in the files on it.

    contours maps each output, in a triangle for a mixture. overlay shows where all limits hold,
    and front the trade-off between two aims. The goals are the campaign's, as changed by --goal.
    """


@_command("campaign")
@argument("files", metavar="[FILE]...", nargs=-1)
@goal_flags
@option("--n", "-n", type=int, help="How many runs. [1, or a whole first design]")
@list_flag("--targets", metavar="COLUMNS", help="The result columns. [those with a goal]")
@exclude_flag
@limits_flag
@option("--candidates", metavar="FILE", help="Choose among the rows of this table.")
@option(
    "--keep-relations/--no-keep-relations",
    default=None,
    help="Obey the equations that all rows so far do, such as a mixture's total. [on]",
)
@option("--output", metavar="FILE", help="Write the runs to this .csv or .xlsx, to fill in.")
@format_flag
@option_flags(without=DECLARED.keys() - {"seed", "threads", "inputs", "categorical"})
@layout_flags
def suggest() -> None:
    """Choose the next experiments.

    The files together are the campaign. A row without results is pending, and one with the word
    'failed' for a result is not tried again. Name every result column in --targets or --goal, or it
    is taken for an input. With no file, --space gives a first design.

    --output keeps the campaign's definition with the runs, so later rounds need only the files. A
    flag changes it, and 'none' clears --goal, --space, --constraint, --limits or --candidates.
    """
