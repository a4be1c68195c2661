"""What a candidate is: a kind of model, and what is done to the data on its way in and out."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from mlpselect import _checks as checks
from mlpselect._errors import InputError
from mlpselect._pickles import recorded

PRIORS = ("conjugate", "evidence", "sampled")  # the kinds of model that a Network may be
# The steps that work on each column, and are learnt from the rows.
UNSKEW, SCALE = COLUMN_STEPS = "unskew", "scale"
_SAVITZKY_GOLAY = re.compile(r"savgol(?::(\d{1,4}))?(?::(\d{1,2}))?(?::(\d{1,2}))?")


def _check_steps(name: str, value: Any) -> tuple[str, ...]:
    """Spells each step out in full: 'snv' or 'savgol:WINDOW:ORDER:DERIVATIVE'."""
    given = re.split(r"[,+]", value) if isinstance(value, str) else value
    steps = []
    for step in checks.at_most(checks.MAX_STEPS, name, given) if checks.is_list(given) else [given]:
        word = step.strip().lower() if isinstance(step, str) else ""
        if match := _SAVITZKY_GOLAY.fullmatch(word):
            window, order, derivative = (
                int(part or default)
                for part, default in zip(match.groups(), (11, 2, 0), strict=True)
            )
            if window % 2 == 0 or not derivative <= order < window:
                raise InputError(
                    f"{name}={step!r}: the window must be odd and larger than the polynomial's "
                    "order, and the derivative at most that order."
                )
            steps.append(f"savgol:{window}:{order}:{derivative}")
        elif re.fullmatch(r"detrend(:\d)?", word):
            steps.append(word if ":" in word else "detrend:2")
        elif word == "msc" and word in steps:
            raise InputError(f"{name} takes 'msc' once: a second time it would change nothing.")
        elif word in ("snv", "msc", *COLUMN_STEPS):
            steps.append(word)
        elif word != "none":
            raise InputError(
                f"{name} takes 'snv', 'msc', 'detrend:ORDER', 'savgol:WINDOW:ORDER:DERIVATIVE', "
                f"'unskew', 'scale' or 'none', not {checks.shown(step)}."
            )
    return tuple(steps)


def _check_transform(name: str, value: Any) -> str | tuple[str, ...]:
    """One for all outputs, or one for each."""
    check = checks.one_of("none", "log", "yeo-johnson")
    given = checks.at_most(checks.MAX_OUTPUTS, name, value) if checks.is_list(value) else ()
    kinds = tuple(check(name, each) for each in given or [value])
    return kinds if len(set(kinds)) > 1 else str(kinds[0])


# The fields that have an option of the same name as their default.
FIELD_CHECKS: dict[str, checks.Check] = {
    "prior": checks.one_of(*PRIORS),
    "activation": checks.one_of("tanh", "logistic"),
    "inputs": checks.column_list,
    "preprocess": _check_steps,
    "components": checks.whole_number(1, checks.MAX_COLUMNS, "none"),
    "reduction": checks.one_of("pca", "pls"),
    "transform": _check_transform,
    "noise": checks.one_of("gaussian", "student"),
}


Same = TypeVar("Same", bound="Spec")


@recorded
class Spec:
    """What all kinds of candidate share. Each is a frozen dataclass of the fields that it takes.

    The fields that a kind does not take read as None.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _engine: ClassVar[str | None] = None  # the name of its kind. None: that of its prior
    _other_words: ClassVar[tuple[str, ...]] = ()  # on the command line, besides its kind's name
    _has_a_word: ClassVar[bool] = True

    hidden: tuple[int, ...] | None = None
    prior: str | None = None
    activation: str | None = None
    inputs: tuple[str | int, ...] | None = None
    components: int | str | None = None
    reduction: str | None = None
    preprocess: tuple[str, ...] | None = None
    transform: str | tuple[str, ...] | None = None
    noise: str | None = None

    def __post_init__(self) -> None:
        for name, value in self._options().items():
            if value is not None:
                object.__setattr__(self, name, FIELD_CHECKS[name](name, value))

    def _options(self) -> dict[str, Any]:
        """Its fields that have an option of the same name: None where that is to decide."""
        return {name: value for name, value in self._arguments().items() if name in FIELD_CHECKS}

    @classmethod
    def _parameters(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls) if field.init]

    def _arguments(self) -> dict[str, Any]:
        """What builds it again. Model files and pickles hold these."""
        return {name: getattr(self, name) for name in self._parameters()}

    def _but(self: Same, **changes: Any) -> Same:
        return dataclasses.replace(self, **changes)

    @property
    def _spectral_steps(self) -> tuple[str, ...]:
        return tuple(step for step in self.preprocess or () if step not in COLUMN_STEPS)

    @property
    def _is_scaled(self) -> bool:
        """Whether its components are taken of standardised columns."""
        return SCALE in (self.preprocess or ())

    @property
    def _sizes(self) -> str | None:
        """The hidden layers as `--hidden` takes them."""
        return None if self.hidden is None else "x".join(map(str, self.hidden)) or "0"

    @property
    def _in_a_sentence(self) -> str:
        return str(self)

    def _plain(self) -> dict[str, Any]:
        """Values that JSON can hold, under the same keys for every kind."""
        hidden = None if self.hidden is None else list(self.hidden)
        fields = {name: getattr(self, name) for name in FIELD_CHECKS}
        return {"hidden": hidden} | fields | _defaults_of(self, prior=None)

    def __repr__(self) -> str:
        given = [
            f"{field.name}={value!r}" if field.kw_only else repr(value)
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) is not field.default
        ]
        return f"{type(self).__name__}({', '.join(given)})"


@dataclass(frozen=True, init=False, repr=False)
class Network(Spec):
    """A candidate network. A field left as None takes the option of the same name.

    Parameters
    ----------
    hidden : int or sequence of int
        Units in each hidden layer: ``4``, ``(6, 3)``, or ``0`` for the linear model.
    prior : {"conjugate", "evidence", "sampled"}, optional
    activation : {"tanh", "logistic"}, optional
    inputs : sequence of str or int, optional
        The columns of X that this network sees, by name or 0-based position.
    components : int or "none", optional
        Reduce the inputs to this many components.
    reduction : {"pca", "pls"}, optional
    preprocess : str or sequence of str, optional
        ``"snv"``, ``"msc"``, ``"detrend"`` and ``"savgol:WINDOW:ORDER:DERIVATIVE"``, applied in
        order along each row;
        or ``"unskew"``, which first evens out each skewed column.
    transform : {"none", "log", "yeo-johnson"}, optional
        Fit transformed outputs; a list has one for each. Densities stay in the data's units,
        so U can compare.
    noise : {"gaussian", "student"}, optional
        ``"student"`` has heavy tails, for tables with outliers.

    Examples
    --------
    >>> print(Network((6, 3)))
    6x3 units
    """

    hidden: tuple[int, ...]
    activation: str | None
    inputs: tuple[str | int, ...] | None
    components: int | str | None
    reduction: str | None
    preprocess: tuple[str, ...] | None
    transform: str | tuple[str, ...] | None
    noise: str | None
    prior: str | None

    def __init__(
        self,
        hidden: int | Sequence[int],
        *,
        activation: str | None = None,
        inputs: Iterable[str | int] | None = None,
        components: int | str | None = None,
        reduction: str | None = None,
        preprocess: str | Sequence[str] | None = None,
        transform: str | Sequence[str] | None = None,
        noise: str | None = None,
        prior: str | None = None,
    ) -> None:
        given = locals()
        object.__setattr__(self, "hidden", _check_hidden(hidden))
        for name, check in FIELD_CHECKS.items():
            object.__setattr__(
                self, name, None if given[name] is None else check(name, given[name])
            )

    @property
    def _in_a_sentence(self) -> str:
        return str(self) if self.hidden else "the linear model"

    def __str__(self) -> str:
        if not self.hidden:
            return "linear"
        return "x".join(map(str, self.hidden)) + (" unit" if self.hidden == (1,) else " units")

    def __repr__(self) -> str:
        fields = "".join(
            f", {name}={getattr(self, name)!r}"
            for name in FIELD_CHECKS
            if getattr(self, name) is not None
        )
        hidden = self.hidden if len(self.hidden) > 1 else sum(self.hidden)
        return f"Network({hidden}{fields})"


CandidateLike = Spec | int | Sequence[int]


def _check_hidden(hidden: Any) -> tuple[int, ...]:
    widths = []
    for width in hidden if checks.is_list(hidden) else [hidden]:
        widths.append(checks.whole_number(0, checks.MAX_UNITS)("a hidden layer's size", width))
        if len(widths) > checks.MAX_LAYERS:
            raise InputError(f"a network may have at most {checks.MAX_LAYERS} hidden layers.")
    if widths == [0]:
        return ()
    if 0 in widths:
        raise InputError(f"hidden={tuple(widths)} has an empty layer. The linear model is just 0.")
    return tuple(widths)


# More are only counted, unless that would not tell two lists apart.
_INPUTS_IN_A_LABEL = 4


def labels_for(specs: Sequence[Spec], prior: str, *, in_a_sentence: bool = False) -> list[str]:
    """Each one's kind and size, and the fields in which those that have them differ.

    `prior` is that of the networks that name none.
    """
    fields = [spec._options() | _defaults_of(spec, prior) for spec in specs]
    differing = [n for n in FIELD_CHECKS if len({each[n] for each in fields if n in each}) > 1]
    counts = Counter(len(inputs) for inputs in {each.inputs for each in specs} if inputs)

    def describe(spec: Spec, name: str, value: Any) -> str:
        if name == "inputs":
            if value and len(value) > _INPUTS_IN_A_LABEL and counts[len(value)] == 1:
                return f"{len(value)} inputs"
            return "all inputs" if value is None else "inputs " + " ".join(map(str, value))
        if value in (None, "none") or (name == "activation" and not spec.hidden):
            return ""
        if name == "components":
            return f"{value} component{'s' * (value != 1)}"
        return "+".join(value) if isinstance(value, tuple) else str(value)

    labels = []
    for spec, own in zip(specs, fields, strict=True):
        details = (describe(spec, name, own[name]) for name in differing if name in own)
        labels.append(
            ", ".join([spec._in_a_sentence if in_a_sentence else str(spec), *filter(None, details)])
        )
    # Yardsticks can differ in what no label shows.
    return [
        f"{label} ({labels[: i + 1].count(label)})" if labels.count(label) > 1 else label
        for i, label in enumerate(labels)
    ]


def _defaults_of(spec: Spec, prior: str | None) -> dict[str, Any]:
    """A network's prior and activation, with those that it leaves open spelt out."""
    own = {"prior": spec.prior or prior, "activation": spec.activation or "tanh"}
    return own if spec._engine is None else {}
