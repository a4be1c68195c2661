"""What an engine is: one way of fitting. Only an engine knows which engine it is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Protocol, runtime_checkable

from mlpselect._findings import Finding
from mlpselect._predictors.forecast import Forecast
from mlpselect._predictors.member import Member
from mlpselect._predictors.mixture import Mixture
from mlpselect._runner.runner import Runner
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import Options
from mlpselect._storage.container import Entry
from mlpselect._table.maps import InputMap, MeanMap
from mlpselect._validation.folds import FoldHabits, Folds
from mlpselect._validation.scores import FoldForecast, Scores, Tally
from mlpselect._validation.smearing import is_off_centre
from mlpselect._validation.training import Standardised, TrainingSet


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
class Traits:
    folds: FoldHabits = field(default_factory=FoldHabits)
    maximises_likelihood: bool = False  # so that AIC, BIC and the papers' posterior are defined
    is_stacked: bool = False  # whether a mix of its candidates may be handed back
    competes: bool = True  # if not, its candidates are shown, but never recommended or kept


@dataclass(frozen=True)
class Request:
    training: TrainingSet
    spec: Spec
    options: Options
    seed: int
    is_check: bool = False  # a fold that checks a choice or calibrates may take less effort

    @property
    def data(self) -> Standardised:
        return self.training.standardised_for(self.spec)


@dataclass(frozen=True, eq=False)
class Fitted:
    spec: Spec
    data: Standardised
    predictor: Mixture
    held_out: FoldForecast | None = None

    @classmethod
    def of(
        cls,
        request: Request,
        predictor: Mixture,
        forecast: Forecast | None = None,
        unconverged_share: float = 0.0,
    ) -> Fitted:
        """In a fold, the predictor forecasts the held-out rows, unless that is given."""
        rows = request.training.held_out_rows
        if rows is None:
            return cls(request.spec, request.data, predictor)
        forecast = forecast or predictor.forecast(request.training.table.x[rows])
        if law := request.training.input_law:
            given = request.training.table.given_x[rows]
            forecast = replace(predictor, input_law=law).over_gaps(forecast, given)
        outputs = predictor.outputs
        if not is_off_centre(predictor, request.training.table):
            outputs = replace(outputs, mean=MeanMap.plain(len(outputs.offset)))
        held_out = FoldForecast(rows, outputs, forecast, unconverged_share)
        return cls(request.spec, request.data, predictor, held_out)


class Engine(Protocol):
    """Subclass it for the defaults."""

    spec_type: type[Spec]
    member_type: type[Any] | None = None  # what `read_member` gives
    traits: Traits = Traits()

    @property
    def outcome(self) -> str:
        """The code of a verdict for one of its candidates."""
        return self.spec_type._engine or "network"

    def size(self, spec: Any, training: TrainingSet) -> Size:
        """Raises InputError for a candidate that these rows cannot feed, or that is too large."""

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> list[Fitted]: ...

    def read_member(self, entry: Entry, inputs: InputMap, outputs: int) -> Member:
        """From what `Member.record` wrote."""

    def slimmed(self, predictor: Mixture) -> Mixture:
        """For a blend: with the same centre, and no more of its uncertainty than that needs."""
        return predictor

    def settings(self, options: Options) -> Mapping[str, Any]:
        """The options of its own that it fits with, defaults filled in."""
        return {}

    def check_options(self, options: Options) -> None:
        """Raises InputError for an option that is given and that it cannot follow."""
        return None

    def findings(self, fitted: Fitted, scores: Scores | None) -> Iterable[Finding]:
        """Doubts about a fit to all rows, and about its refits if it was scored."""
        return ()


@runtime_checkable
class WarmRefitting(Protocol):
    def warm_scores(
        self, fits: Sequence[Fitted], tally: Tally, folds: Folds, options: Options, runner: Runner
    ) -> list[Scores]:
        """From refits that start at the fit to all rows."""


@runtime_checkable
class HeldOutNoise(Protocol):
    """An engine whose fits only predict, and learn their noise from held-out errors."""

    def finished(self, scores: Scores) -> Scores:
        """With each fold's density from the errors of the other folds."""

    def with_noise(self, fitted: Fitted, scores: Scores) -> Fitted:
        """The fit to all rows, with a density from all the errors."""


@runtime_checkable
class Repairing(Protocol):
    def repaired(
        self, request: Request, fitted: Fitted, folds: Sequence[Mixture], runner: Runner
    ) -> Fitted | None:
        """A better fit to all rows, if the fits of the folds lead to one."""


@dataclass(frozen=True)
class SearchPolicy:
    widths: tuple[tuple[int, ...], tuple[int, ...]]  # tried with one hidden layer, and with more
    most_layers: int
    margin: float  # the gain that counts as better, in standard errors
    # Multiplications in one damped step, summed over a search. It is a count, never the clock, so
    # that the result does not depend on the machine.
    allowance: float
    # The same count for the steps that networks are owed: a fair try, and going on while U rises.
    ceiling: float
    fewest_starts: int  # to which a search may fall back, so that a large table fits the ceiling
    # Whether its prior switches off what is not needed. Then spare units cost nothing, the weights
    # show which inputs are idle, and close rivals are worth keeping for a mix.
    prunes_itself: bool
    only_size: tuple[int, ...] | None = None  # tried in place of the widths

    @classmethod
    def of_one_size(cls, hidden: tuple[int, ...]) -> SearchPolicy:
        """For a prior under which spare units cost nothing, so that there is nothing to climb."""
        return cls(
            ((), ()),
            len(hidden),
            0.0,
            math.inf,
            ceiling=math.inf,
            fewest_starts=1,
            prunes_itself=True,
            only_size=hidden,
        )


@runtime_checkable
class Searching(Protocol):
    policy: SearchPolicy

    def work(self, network: Any, data: Standardised) -> float:
        """In the units of the policy's allowance."""
