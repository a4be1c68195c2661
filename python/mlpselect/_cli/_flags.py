"""Flags that several commands share. A command takes them as ``**flags``."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from itertools import product
from typing import Any, TypeVar

import click

from mlpselect._cli._output import say
from mlpselect._engines.words import read_word
from mlpselect._errors import InputError, require
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import DATA, DECLARED, FITTING, NETWORK, RUNNING, SCORING
from mlpselect._spec.words import check_count

Function = TypeVar("Function", bound=Callable[..., Any])
Decorator = Callable[[Function], Function]

LAYOUT_FLAGS = (
    *("sheet", "separator", "decimal", "header", "footer", "encoding", "transpose"),
    *("missing", "detection_limits", "join", "on", "join_layout"),
)
_OWN, _LAYOUT = "own", "layout"
_HEADINGS = {
    _OWN: "Options",
    DATA: "Data",
    NETWORK: "Network",
    FITTING: "Fitting",
    SCORING: "Scoring",
    RUNNING: "Running",
    _LAYOUT: "Reading the file",
}
_METAVARS = {
    **dict.fromkeys(("prior", "activation", "reduction", "transform", "noise", "refit"), "NAME"),
    **dict.fromkeys(("components", "folds"), "NUMBER"),
    "inputs": "COLUMNS",
    "leave_out": "SAMPLES",
    "order": "COLUMN",
    "preprocess": "STEPS",
    "checkpoint": "FOLDER",
    "time_budget": "SECONDS",
}


class Command(click.Command):
    """Its help lists its own flags first, and then the options and the layout under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        kinds = {name: each.metadata["kind"] for name, each in DECLARED.items()}
        kinds |= {"inputs": _OWN, "scheduler": RUNNING} | dict.fromkeys(LAYOUT_FLAGS, _LAYOUT)
        every = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for kind, heading in _HEADINGS.items():
            flags = [each for each in every if kinds.get(str(each.name), _OWN) == kind]
            if records := [record for each in flags if (record := each.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(records)


def together(decorators: Sequence[Decorator[Any]]) -> Decorator[Any]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def list_flag(name: str, **settings: Any) -> Decorator[Any]:
    """Repeating it adds to its list, where click would keep only the last."""

    def joined(_context: click.Context, _flag: click.Parameter, given: Sequence[str]) -> str | None:
        return ",".join(given) if given else None

    return click.option(name, multiple=True, callback=joined, **settings)


exclude_flag = list_flag("--exclude", metavar="COLUMNS", help="Columns that are not inputs.")
level_flag = click.option(
    "--level", type=float, default=0.95, help="The intervals' probability. [0.95]"
)


def _codes(
    _context: click.Context, _flag: click.Parameter, given: Sequence[str]
) -> list[str] | None:
    return [code for text in given for code in text.split(",")] or None


def _settings(_: click.Context, _flag: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, has_value, value in (text.partition("=") for text in given):
        name = name.lstrip("-").replace("-", "_")
        typed = {"footer": number_or_word(value), "missing": value.split(",")}
        settings[name] = typed.get(name, value) if has_value else True
    return settings


layout_flags = together(
    [
        click.option("--sheet", help="A sheet's name or number from 1; a JCAMP-DX block's title."),
        click.option("--separator", help="One character, 'tab', or 'space' for aligned text."),
        click.option("--decimal", metavar="[.|,]", help="The decimal mark."),
        click.option("--header", metavar="LINE", help="The line of the column names, or 'none'."),
        click.option("--footer", type=int, metavar="ROWS", help="Rows to leave out at the end."),
        click.option("--encoding", metavar="NAME", help="The text's encoding, such as cp1250."),
        click.option("--transpose", is_flag=True, help="The file has one sample to a column."),
        click.option(
            "--missing",
            multiple=True,
            callback=_codes,
            metavar="CODES",
            help="Values that mean 'not measured', such as -99,-999; or none.",
        ),
        click.option(
            "--detection-limits",
            metavar="RULE",
            help="Read <0.1 as half, sqrt2, limit, zero or missing. [refuse it]",
        ),
        click.option("--join", metavar="FILE", help="Add this file's columns, such as lab values."),
        click.option(
            "--on",
            metavar="COLUMN",
            help="Join by these sample names, by FIRST=SECOND, or by 'order'. [a shared column]",
        ),
        click.option(
            "--join-layout",
            multiple=True,
            callback=_settings,
            metavar="NAME=VALUE",
            help="A flag for the joined file, such as sheet=lab.",
        ),
    ]
)

column_flags = together(
    [
        exclude_flag,
        list_flag(
            "--groups",
            metavar="COLUMNS",
            help="Rows that agree in these are held out together. "
            "[replicates are found; none leaves them apart]",
        ),
        click.option("--weights", metavar="COLUMN", help="Each row's relative importance."),
    ]
)

targets_flag = list_flag(
    "--targets",
    required=True,
    metavar="COLUMNS",
    help="The outputs: names, positions from 1 or first:last ranges, with commas between.",
)

candidate_flags = together(
    [
        list_flag(
            "--hidden",
            metavar="SIZES",
            help="Networks to compare, such as 0-7,6x3,8:evidence; 0 is the linear model. "
            "[an automatic search, unless --model is given]",
        ),
        list_flag(
            "--model",
            metavar="WORDS",
            help="Candidates of any kind, such as poly:2-3, pls, pls:5-25, gp, or the yardstick "
            "sklearn:RandomForestRegressor. Settings follow colons: pls:8:scale, gp:transform=log. "
            "Only what --hidden and --model name is compared, and each takes the other's words.",
        ),
    ]
)

limits_flag = click.option(
    "--limits",
    multiple=True,
    metavar="OUTPUT=LOW:HIGH",
    help="What an output cannot pass, such as yield=0:100 or mass=0:. Repeat it for others. "
    "[those that the values keep to; none for no limits]",
)
train_flags = together(
    [click.option("--train", is_flag=True, help="Run train in place of select."), limits_flag]
)
result_flags = together(
    [
        click.option("--save", metavar="MODEL", help="Write the model to this file."),
        click.option("--report", metavar="HTML", help="Write a report to this file."),
        click.option("--relevance", is_flag=True, help="Also rank the inputs by their effect."),
    ]
)
test_flags = together(
    [
        click.option("--test", metavar="FILE", help="A file of test rows."),
        list_flag("--test-rows", metavar="ROWS", help="Rows of FILE to test on, such as 173-215."),
        click.option(
            "--test-column",
            metavar="COLUMN[=VALUE]",
            help="Test on the rows where this column holds VALUE. [test, 1, true or yes]",
        ),
        click.option(
            "--test-kennard-stone",
            metavar="SIZE",
            help="Test on this many samples, or a share such as 25%, and train on those that span "
            "the inputs. 25%:unscaled takes distances in the data's units.",
        ),
    ]
)

format_flag = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv"], case_sensitive=False),
    default="table",
    help="What goes to standard output. [table]",
)


def option_flags(
    kinds: Collection[str] = (NETWORK, FITTING, SCORING, DATA, RUNNING),
    without: Collection[str] = (),
) -> Decorator[Any]:
    """A flag for each declared option of these kinds."""
    decorators: list[Decorator[Any]] = []
    for name, declared in DECLARED.items():
        kind, value_type, help = (declared.metadata[key] for key in ("kind", "type", "help"))
        if kind not in kinds or name in without or value_type is type(None):
            continue
        flag = name.replace("_", "-")
        if value_type is bool:
            decorators.append(click.option(f"--{flag}/--no-{flag}", default=None, help=help))
        elif value_type is list and kind != NETWORK:
            metavar = _METAVARS.get(name, "COLUMNS")
            decorators.append(list_flag(f"--{flag}", metavar=metavar, help=help))
        else:
            decorators.append(
                click.option(
                    f"--{flag}",
                    type=value_type if value_type in (int, float) else str,
                    metavar=_METAVARS.get(name),
                    multiple=kind == NETWORK,
                    help=help,
                )
            )
    return together(decorators)


def number_or_word(text: str) -> int | str:
    return int(text) if re.fullmatch(r"\s*[+-]?\d{1,30}\s*", text) else text.strip()


def build_candidates(
    flags: Mapping[str, Any], varying: Mapping[str, Sequence[Any]]
) -> list[Spec] | None:
    """Every word with every combination of those of its fields that were given several values."""
    words = [
        (word, f"--{name}")
        for name in ("hidden", "model")
        if flags.get(name) is not None
        for word in flags[name].strip(" ,").split(",")
    ]
    if not words:
        if varying:
            raise InputError(
                f"to compare several values of --{next(iter(varying))}, name the candidates with "
                "--hidden or --model."
            )
        return None
    check_count(len(words) * math.prod(map(len, varying.values())))
    # A kind without a field comes out the same for each of its values. Two copies of a regressor
    # are not equal, but they print alike.
    candidates: dict[tuple[str, str], Spec] = {}
    for values in product(*varying.values()):
        for word, flag in words:
            for each in read_word(word, flag, dict(zip(varying, values, strict=True))):
                candidates.setdefault((repr(each), repr(each.inputs)), each)
            check_count(len(candidates))
    for name, given in varying.items():
        taken = {getattr(each, name) for each in candidates.values()}
        if len(taken) == 1 < len(set(map(str, given))):
            raise InputError(
                f"--{name} has several values, but they apply to none of the candidates."
            )
    return list(candidates.values())


scheduler_flag = click.option(
    "--scheduler", metavar="ADDRESS", help="Spread the work over the Dask cluster at this address."
)


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """Yields the value for ``executor=``. The cluster is left running."""
    if address is None:
        yield None
        return
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {address!r} could not be reached: {error}. "
            "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
        ) from None
    with client:
        if not client.nthreads():
            say("Note: The cluster has no workers yet. The work waits for them.")
        yield client.get_executor()
