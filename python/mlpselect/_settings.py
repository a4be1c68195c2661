"""Every option, declared once. The functions, the command line and the estimator read them here."""

from __future__ import annotations

import dataclasses
import difflib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from mlpselect import _checks as checks
from mlpselect._checks import shown
from mlpselect._errors import InputError
from mlpselect._pickles import recorded
from mlpselect._spec import FIELD_CHECKS, PRIORS, CandidateLike, Network, Spec

# What an option bears on.
DATA, NETWORK, FITTING, SCORING, RUNNING = "data", "network", "fitting", "scoring", "running"


def _option(default: Any, kind: str, value_type: type, check: checks.Check, help: str) -> Any:
    """`value_type` is what a flag's text is read as; `object` is a number or else a word."""
    return dataclasses.field(
        default=default, metadata={"kind": kind, "type": value_type, "check": check, "help": help}
    )


def _check_folds(name: str, value: Any) -> Any:
    if hasattr(value, "split") and not isinstance(value, str | bytes):
        return value
    if blinds := as_blinds(value, name):
        return str(blinds)
    if not checks.is_list(value):
        return checks.whole_number(2, checks.MAX_ROWS, "loo", "venetian")(name, value)
    return checks.at_most(checks.MAX_LISTED_FOLDS, name, value)


def _check_order(name: str, value: Any) -> Any:
    if value is not False and (
        value is True or not (isinstance(value, str) or checks.is_whole(value))
    ):
        raise InputError(f"{name} must be a column or False, not {checks.shown(value)}.")
    return value if isinstance(value, str | bool) else int(value)


def _check_executor(name: str, value: Any) -> Any:
    if not callable(getattr(value, "submit", None)):
        raise InputError(f"{name} must be a concurrent.futures executor, not {value!r}.")
    return value


def _check_path(name: str, value: Any) -> str:
    if (
        not isinstance(value, str | os.PathLike)
        or not os.fspath(value)
        or "\0" in os.fsdecode(value)
    ):
        raise InputError(f"{name} must be a path, not {value!r}.")
    return os.fsdecode(value)


@recorded
@dataclass(frozen=True, kw_only=True)
class Options(Mapping[str, Any]):
    """The settings of a run, as attributes and as a mapping that can be passed on with ``**``.

    In a result, the defaults of decay, starts, max_modes, folds, refit and threads are filled in.
    """

    prior: str = _option(
        PRIORS[0], FITTING, str, FIELD_CHECKS["prior"],
        "'conjugate' finds the smallest adequate network; 'evidence' has lower errors; 'sampled' "
        "lets the noise depend on the inputs.",
    )  # fmt: skip
    decay: float | None = _option(
        None, FITTING, float, checks.real_number(zero_allowed=True),
        "Weight decay of the conjugate prior. [0.01]",
    )  # fmt: skip
    tolerance: float = _option(
        1e-6, FITTING, float, checks.real_number(zero_allowed=False),
        "A conjugate fit stops when a step lowers its objective by less than this. [1e-6]",
    )  # fmt: skip
    starts: int | None = _option(
        None, FITTING, int, checks.whole_number(1, checks.MAX_STARTS),
        "Starting points tried for each network. [48; 6 with the evidence prior; 4 chains]",
    )  # fmt: skip
    max_modes: int | None = _option(
        None, FITTING, int, checks.whole_number(1, checks.MAX_MODES),
        "Distinct fits of a network that are kept and mixed. [4; all with the evidence prior]",
    )  # fmt: skip
    bands: int | None = _option(
        None, FITTING, int, checks.whole_number(1, checks.MAX_BANDS),
        "The bands of a spectrum that are weighed apart. 1 weighs all channels alike. "
        "[several widths]",
    )  # fmt: skip
    seed: int = _option(
        0, FITTING, int, checks.whole_number(0, 2**64 - 1), "Seed of the starts and folds. [0]"
    )

    activation: str = _option(
        "tanh", NETWORK, str, FIELD_CHECKS["activation"], "'tanh' or 'logistic' units. [tanh]"
    )
    inputs: tuple[str | int, ...] | None = _option(
        None, NETWORK, list, FIELD_CHECKS["inputs"], "The input columns. [all others]"
    )
    preprocess: tuple[str, ...] | None = _option(
        None, NETWORK, str, FIELD_CHECKS["preprocess"],
        "Steps along each spectrum, in order: 'snv', 'msc', 'detrend', "
        "'savgol:WINDOW:ORDER:DERIVATIVE'; "
        "'unskew' for skewed columns; 'scale' for components of columns in mixed units.",
    )  # fmt: skip
    components: int | str | None = _option(
        None, NETWORK, object, checks.whole_number(1, checks.MAX_COLUMNS, "auto", "none"),
        "Reduce the inputs to this many components; 'auto' selects the number, 'none' never "
        "reduces. [none; auto when the inputs rival the rows and no candidates are named]",
    )  # fmt: skip
    reduction: str | None = _option(
        None, NETWORK, str, FIELD_CHECKS["reduction"], "The components: 'pca' or 'pls'. [pca]"
    )
    transform: str | tuple[str, ...] | None = _option(
        None, NETWORK, str, FIELD_CHECKS["transform"],
        "Fit the outputs after a 'log' or 'yeo-johnson' transform.",
    )  # fmt: skip
    noise: str | None = _option(
        None, NETWORK, str, FIELD_CHECKS["noise"],
        "'gaussian', or 'student' for tables with outliers. [gaussian]",
    )  # fmt: skip

    folds: Any = _option(
        None, SCORING, object, _check_folds,
        "'loo', a number of folds, or venetian blinds, such as 'venetian:10'. "
        "[loo; 5 with the evidence prior; 10 with fresh refits]",
    )  # fmt: skip
    shuffle: bool = _option(
        True, SCORING, bool, checks.yes_or_no,
        "Shuffle rows into folds. Off: contiguous blocks, for rows in time order. [on]",
    )  # fmt: skip
    repeats: int | None = _option(
        None, SCORING, int, checks.whole_number(1, checks.MAX_REPEATS),
        "How often shuffled folds are drawn. [1; up to 8 for fresh folds of small tables]",
    )  # fmt: skip
    refit: str | None = _option(
        None, SCORING, str, checks.one_of("warm", "newton", "fresh"),
        "How a fold is refitted: 'warm', 'newton' or 'fresh'. [warm; newton above 2,000 rows; "
        "fresh with the evidence prior or PLS]",
    )  # fmt: skip
    subsample: int | None = _option(
        None, SCORING, int, checks.whole_number(2, checks.MAX_ROWS),
        "Score only this many random rows. [all]",
    )  # fmt: skip
    criterion: str = _option(
        "u", SCORING, str, checks.one_of("u", "rmse"),
        "What decides: 'u', the held-out log density, or 'rmse', the held-out error alone. [u]",
    )  # fmt: skip
    confirm: bool = _option(
        True, SCORING, bool, checks.yes_or_no, "Check the recommendation on fresh folds. [on]"
    )

    categorical: tuple[str | int, ...] | None = _option(
        None, DATA, list, checks.column_list,
        "Inputs whose values name categories. [text columns with a few repeated values]",
    )  # fmt: skip
    leave_out: tuple[str | int, ...] | None = _option(
        None, DATA, list, checks.sample_list, "Samples to leave out, by name. [none]"
    )
    ranges: tuple[str | int, ...] | None = _option(
        None, DATA, list, checks.column_list,
        "The channels that are kept once the spectrum is pretreated, such as 1100:1400,1600:1900; "
        "'all'; or 'none' if the inputs are not a spectrum. [train looks for one, and keeps all]",
    )  # fmt: skip
    order: str | int | bool | None = _option(
        None, DATA, str, _check_order,
        "The column that gives each row's time, or none. Dated rows are also tested forward in "
        "time. [the first column of dates]",
    )  # fmt: skip
    missing: tuple[float | str, ...] | None = _option(
        None, DATA, type(None), checks.code_list,
        "Values that mean 'not measured', such as -99. An empty list says that there are none. "
        "[an evident code is refused]",
    )  # fmt: skip
    drop_missing: bool = _option(
        False, DATA, bool, checks.yes_or_no, "Leave out, and count, rows with a missing value."
    )

    threads: int | None = _option(
        None, RUNNING, int, checks.whole_number(1, checks.MAX_THREADS),
        "Threads to use. [the CPUs allowed]",
    )  # fmt: skip
    progress: bool | None = _option(
        None, RUNNING, bool, checks.yes_or_no, "Show a progress bar. [on a terminal]"
    )
    executor: Any = _option(
        None, RUNNING, type(None), _check_executor,
        "A concurrent.futures executor to spread the work over. [none]",
    )  # fmt: skip
    checkpoint: str | None = _option(
        None, RUNNING, str, _check_path, "A folder that keeps finished work, to resume from. [none]"
    )
    time_budget: float | None = _option(
        None, RUNNING, float, checks.real_number(zero_allowed=False),
        "Seconds after which the best verdict so far is returned, marked as partial. [none]",
    )  # fmt: skip

    def __getitem__(self, name: str) -> Any:
        return getattr(self, DECLARED[name].name)

    def __iter__(self) -> Iterator[str]:
        return iter(DECLARED)

    def __len__(self) -> int:
        return len(DECLARED)

    def _plain(self) -> dict[str, Any]:
        """Values that JSON can hold. Explicit folds are only counted."""
        folds = f"{len(self.folds)} explicit" if isinstance(self.folds, tuple) else self.folds
        return dict(self._without_executor()) | {"folds": folds}

    def _without_executor(self) -> Options:
        """Without the executor, which would not pickle."""
        return dataclasses.replace(self, executor=None)


DECLARED = {field.name: field for field in dataclasses.fields(Options)}
# Each kind of model has its own, or `train` decides them.
NOT_FOR_TRAIN = (
    *("prior", "decay", "tolerance", "starts", "max_modes", "activation"),
    *("refit", "subsample", "confirm", "criterion"),
)


def read_options(
    given: Mapping[str, Any],
    kinds: Collection[str] = (DATA, NETWORK, FITTING, SCORING, RUNNING),
    base: Options | None = None,
) -> Options:
    """Checks keyword arguments.

    Defaults that depend on the kind of model or on the table stay None.
    """
    values = {}
    for name, value in given.items():
        if name not in DECLARED:
            close = difflib.get_close_matches(name, DECLARED, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(DECLARED)}."
            raise InputError(f"there is no option {name!r}. {hint}")
        declared = DECLARED[name]
        if declared.metadata["kind"] not in kinds:
            raise InputError(f"the option {name!r} does not apply to this function.")
        if value is not None or declared.default is not None:
            values[name] = declared.metadata["check"](name, value)
    return dataclasses.replace(base or Options(), **values)


def complete(candidate: CandidateLike, options: Options) -> Spec:
    """The candidate with the options as the defaults of its fields.

    A prior and tanh units are left open, so that the result equals the network as it was given.
    """
    if hasattr(candidate, "fit"):
        candidate = import_module("mlpselect._models.yardstick").as_yardstick(candidate)
    spec = candidate if isinstance(candidate, Spec) else Network(candidate)
    spec = spec._but(
        **{
            name: options[name]
            for name, value in spec._options().items()
            if value is None and name != "prior" and options[name] not in ("auto", "tanh")
        }
    )
    if spec.components == "none":
        return spec._but(reduction=None)
    if spec.reduction and spec.components is None and options.components != "auto":
        raise InputError(f"reduction={spec.reduction!r} needs components: a number, or 'auto'.")
    return spec


_SPELLING = re.compile(r"venetian(?:[-_ ]blinds?)?(?::([0-9]{1,7})(?::([0-9]{1,7}))?)?")
_USUAL_COUNT = 10


class Blinds(NamedTuple):
    """Samples are dealt to the folds in turn, `thickness` neighbours at a time."""

    folds: int
    thickness: int

    def __str__(self) -> str:
        return f"venetian:{self.folds}" + f":{self.thickness}" * (self.thickness > 1)


def as_blinds(folds: Any, name: str = "folds") -> Blinds | None:
    """None for folds of any other kind."""
    if not (isinstance(folds, str) and folds.lower().startswith("venetian")):
        return None
    found = _SPELLING.fullmatch(folds.lower())
    blinds = found and Blinds(int(found[1] or _USUAL_COUNT), int(found[2] or 1))
    if not blinds or blinds.folds < 2 or blinds.thickness < 1:
        raise InputError(
            f"{name} must be 'venetian', 'venetian:5' for 5 folds (at least 2), or 'venetian:5:3' "
            f"to deal them 3 neighbouring samples at a time, not {shown(folds)}."
        )
    return blinds
