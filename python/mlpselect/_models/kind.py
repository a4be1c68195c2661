"""What a kind of model tells the rest of the package. Nothing else asks which kind it has."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from mlpselect import _checks as checks
from mlpselect._core import Record
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._models.predictor import Member, Mixture, predictor_from
from mlpselect._settings import Options
from mlpselect._spec import Spec

if TYPE_CHECKING:
    from mlpselect._models.training import Standardised

# Rows beyond these count as no work, so that a long table still gets models of a useful size.
MOST_ROWS_COUNTED = 10_000


class Family(IntEnum):
    """From simple to complex. A network of one unit can have fewer weights than a linear model."""

    LINEAR = 0
    POLYNOMIAL = 1
    NETWORK = 2
    GAUSSIAN_PROCESS = 3
    BLEND = 4
    UNKNOWN = 4


@dataclass(frozen=True, order=True)
class Size:
    """Sorts the simplest first."""

    family: Family
    n_parameters: int
    # Those that can go into fitting one mix of the outputs exactly; 0 if its prior prevents that.
    free_weights: int = field(default=0, compare=False)


@dataclass(frozen=True)
class SearchPolicy:
    """How the automatic search grows the networks of one prior."""

    widths: tuple[tuple[int, ...], ...]  # to try with one hidden layer, with two, and so on
    # In the units of `Kind.work`, summed over a search: for looking past what pays, and for going
    # on while it does. They are counts, so that the result does not depend on the machine.
    allowance: float = math.inf
    ceiling: float = math.inf
    # Whether its prior switches off what is not needed, so that spare units cost no accuracy.
    prunes_itself: bool = True


class Kind:
    """A way of fitting. The core knows it by the same `name`."""

    spec_type: ClassVar[type[Spec]]
    member_type: ClassVar[type[Member] | None] = None
    n_folds: ClassVar[int] = 10  # by default, of fresh ones
    repeats_folds: ClassVar[bool] = True  # whether a small table's first scores draw them again
    # If so it has modes of highest likelihood, from which refits and larger networks can start, and
    # AIC, BIC and the papers' posterior are defined.
    has_warm_refits: ClassVar[bool] = False
    # Whether its fits' details rank the inputs, and networks of several sizes are worth blending.
    has_relevances: ClassVar[bool] = False
    policy: ClassVar[SearchPolicy | None] = None  # of a prior of networks
    # If so, `scored_here` stands in for the core, and its candidates are shown but never kept.
    is_yardstick: ClassVar[bool] = False

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def outcome(self) -> str:
        """The code of a verdict for one of its candidates."""
        return self.spec_type._engine or "network"

    def size(self, spec: Any, data: Standardised) -> Size:
        """Raises InputError for a candidate that these rows cannot feed, or that is too large."""
        raise NotImplementedError

    def settings(self, spec: Any, data: Standardised, options: Options, is_light: bool) -> Record:
        """What its fit in the core reads. A fold that only checks may be `is_light` in effort."""
        raise NotImplementedError

    def brief_settings(self, is_light: bool) -> Record:
        """Those that change in a part of a blend on a small table.

        There the rows' noise outweighs what a longer search gains, and the blend averages out more.
        """
        return {}

    def work(self, spec: Any, data: Standardised) -> float:
        """About the multiplications in one step of one fit."""
        return float(data.rows.x.size * (sum(data.rows.x.shape) + data.rows.y.shape[1]))

    def defaults(self, options: Options) -> Mapping[str, Any]:
        """The options of its own that it fits with, with their defaults filled in."""
        return {}

    def check_options(self, options: Options) -> None:
        """Raises InputError for an option that is given and that it cannot follow."""

    def predictor(self, result: Record, data: Standardised) -> Mixture:
        """From the core's result for a fit to all rows."""
        assert self.member_type
        return predictor_from(result["predictor"], data.outputs, self.member_type)

    def findings(self, predictor: Mixture, unconverged_share: float | None) -> Iterable[Finding]:
        """Doubts about a fit to all rows, and about its refits if there were any."""
        return ()

    def from_word(self, parts: Sequence[str], defaults: Mapping[str, Any]) -> list[Spec] | None:
        """Its candidates, if it reads what follows its name on the command line in its own way."""
        return None

    def scored_here(
        self, spec: Any, data: Standardised, folds: Any, seed: int
    ) -> Generator[float, None, tuple[Mixture, Record]]:
        """A yardstick's whole fit, and its folds in the core's form. Yields the share done."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class BlendOf(Spec):
    """`parts` are the labels of the candidates that it blends."""

    _engine = "blend"

    parts: tuple[str, ...]
    _: KW_ONLY
    inputs: tuple[str | int, ...] | None = None
    components: int | str | None = None
    preprocess: tuple[str, ...] | None = None
    transform: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        parts = checks.at_most(checks.MAX_CANDIDATES, "parts", self.parts)
        object.__setattr__(self, "parts", tuple(map(str, parts)))
        super().__post_init__()

    @property
    def _in_a_sentence(self) -> str:
        return "the blend"

    def __str__(self) -> str:
        return "blend"


class BlendKind(Kind):
    """Blends are made by `train`, from fits of the other kinds and their held-out scores."""

    spec_type = BlendOf

    def size(self, spec: BlendOf, data: Standardised) -> NoReturn:
        raise InputError(
            "a blend's parts and weights are chosen on a table's own folds. Use train to fit one, "
            "and assess(train=True) to score that."
        )
