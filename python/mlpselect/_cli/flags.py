"""Flags that several commands share. A command takes them as ``**flags``."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import click
from click import option

from mlpselect._checks import shown
from mlpselect._errors import InputError
from mlpselect._settings import DATA, DECLARED, FITTING, NETWORK, RUNNING, SCORING

Decorator = Callable[[Any], Any]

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
    """A command whose help lists its own flags first, and the shared ones under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        kinds = {name: each.metadata["kind"] for name, each in DECLARED.items()}
        kinds |= {"inputs": _OWN, "scheduler": RUNNING} | dict.fromkeys(LAYOUT_FLAGS, _LAYOUT)
        every = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for kind, heading in _HEADINGS.items():
            flags = [each for each in every if kinds.get(str(each.name), _OWN) == kind]
            if records := [record for each in flags if (record := each.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(records)


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def list_flag(name: str, **settings: Any) -> Decorator:
    """A flag whose repeats add to its comma-separated list, where click would keep the last."""

    def joined(_context: click.Context, _flag: click.Parameter, given: Sequence[str]) -> str | None:
        return ",".join(given) if given else None

    return option(name, multiple=True, callback=joined, **settings)


exclude_flag = list_flag("--exclude", metavar="COLUMNS", help="Columns that are not inputs.")
level_flag = option("--level", type=float, default=0.95, help="The intervals' probability. [0.95]")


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
    option("--sheet", help="A sheet's name or number from 1; a JCAMP-DX block's title."),
    option("--separator", help="One character, 'tab', or 'space' for aligned text."),
    option("--decimal", metavar="[.|,]", help="The decimal mark."),
    option("--header", metavar="LINE", help="The line of the column names, or 'none'."),
    option("--footer", type=int, metavar="ROWS", help="Rows to leave out at the end."),
    option("--encoding", metavar="NAME", help="The text's encoding, such as cp1250."),
    option("--transpose", is_flag=True, help="The file has one sample to a column."),
    option(
        "--missing",
        multiple=True,
        callback=_codes,
        metavar="CODES",
        help="Values that mean 'not measured', such as -99,-999; or none.",
    ),
    option(
        "--detection-limits",
        metavar="RULE",
        help="Read <0.1 as half, sqrt2, limit, zero or missing. [refuse it]",
    ),
    option("--join", metavar="FILE", help="Add this file's columns, such as lab values."),
    option(
        "--on",
        metavar="COLUMN",
        help="Join by these sample names, by FIRST=SECOND, or by 'order'. [a shared column]",
    ),
    option(
        "--join-layout",
        multiple=True,
        callback=_settings,
        metavar="NAME=VALUE",
        help="A flag for the joined file, such as sheet=lab.",
    ),
)

column_flags = together(
    exclude_flag,
    list_flag(
        "--groups",
        metavar="COLUMNS",
        help="Rows that agree in these are held out together. "
        "[replicates are found; none leaves them apart]",
    ),
    option("--weights", metavar="COLUMN", help="Each row's relative importance."),
)

targets_flag = list_flag(
    "--targets",
    required=True,
    metavar="COLUMNS",
    help="The outputs: names, positions from 1 or first:last ranges, with commas between.",
)

candidate_flags = together(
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
)

limits_flag = option(
    "--limits",
    multiple=True,
    metavar="OUTPUT=LOW:HIGH",
    help="What an output cannot pass, such as yield=0:100 or mass=0:. Repeat it for others. "
    "[those that the values keep to; none for no limits]",
)
train_flags = together(
    option("--train", is_flag=True, help="Run train in place of select."), limits_flag
)
result_flags = together(
    option("--save", metavar="MODEL", help="Write the model to this file."),
    option("--report", metavar="HTML", help="Write a report to this file."),
    option("--relevance", is_flag=True, help="Also rank the inputs by their effect."),
)
test_flags = together(
    option("--test", metavar="FILE", help="A file of test rows."),
    list_flag("--test-rows", metavar="ROWS", help="Rows of FILE to test on, such as 173-215."),
    option(
        "--test-column",
        metavar="COLUMN[=VALUE]",
        help="Test on the rows where this column holds VALUE. [test, 1, true or yes]",
    ),
    option(
        "--test-kennard-stone",
        metavar="SIZE",
        help="Test on this many samples, or a share such as 25%, and train on those that span "
        "the inputs. 25%:unscaled takes distances in the data's units.",
    ),
)

format_flag = option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv"], case_sensitive=False),
    default="table",
    help="What goes to standard output. [table]",
)


def option_flags(
    kinds: Collection[str] = (NETWORK, FITTING, SCORING, DATA, RUNNING),
    without: Collection[str] = (),
) -> Decorator:
    """A flag for each declared option of these kinds."""
    decorators: list[Decorator] = []
    for name, declared in DECLARED.items():
        kind, value_type, help = (declared.metadata[key] for key in ("kind", "type", "help"))
        if kind not in kinds or name in without or value_type is type(None):
            continue
        flag = name.replace("_", "-")
        if value_type is bool:
            decorators.append(option(f"--{flag}/--no-{flag}", default=None, help=help))
        elif value_type is list and kind != NETWORK:
            metavar = _METAVARS.get(name, "COLUMNS")
            decorators.append(list_flag(f"--{flag}", metavar=metavar, help=help))
        else:
            decorators.append(
                option(
                    f"--{flag}",
                    type=value_type if value_type in (int, float) else str,
                    metavar=_METAVARS.get(name),
                    multiple=kind == NETWORK,
                    help=help,
                )
            )
    return together(*decorators)


def number_or_word(text: str) -> int | str:
    return int(text) if re.fullmatch(r"\s*[+-]?\d{1,30}\s*", text) else text.strip()


scheduler_flag = option(
    "--scheduler", metavar="ADDRESS", help="Spread the work over the Dask cluster at this address."
)


goal_flag = option(
    "--goal",
    multiple=True,
    metavar="OUTPUT=AIM",
    help="max, min, a target, or limits such as ph=6.8:7.2 or cost=:40. Repeat it.",
)

goal_flags = together(
    goal_flag,
    option(
        "--space",
        multiple=True,
        metavar="INPUT=VALUES",
        help="A range such as time=10:60, steps such as time=10:60:5, a list such as solvent=water,"
        "ethanol, or one fixed value. Repeat it for others. [what the rows span]",
    ),
    option(
        "--constraint",
        multiple=True,
        metavar="TEXT",
        help="Linear in the inputs, such as 'a + 2*b <= 10'. Repeat it for others.",
    ),
)


def read_limits(flags: Mapping[str, Any]) -> dict[str, tuple[float | None, ...]] | None:
    limits: dict[str, tuple[float | None, ...]] = {}
    if list(flags.get("limits") or ()) == ["none"]:
        return {}
    for text in flags.get("limits") or ():
        name, _, ends = text.rpartition("=")
        try:
            low, high = (float(end) if end.strip() else None for end in ends.split(":"))
        except ValueError:
            name = ""
        if not name:
            raise InputError(
                f"--limits takes OUTPUT=LOW:HIGH, such as yield=0:100, not {shown(text)}."
            )
        limits[name.strip()] = low, high
    return limits or None
