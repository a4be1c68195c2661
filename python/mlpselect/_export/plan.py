"""What every export is written from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mlpselect._errors import InputError
from mlpselect._export import forecasting, outside
from mlpselect._export.program import Program, Values, count_numbers
from mlpselect._export.reading import Row
from mlpselect._model.trained import Trained
from mlpselect._table.schema import Levels

_MOST_NUMBERS = 10_000_000  # of a file with intervals: 80 MB in binary, and 200 MB as C


class TooLargeError(InputError):
    """The form cannot hold the model."""

    def __init__(self, found: str) -> None:
        super().__init__(f"{found} Export a small imitation instead: model.compact() (--compact).")


@dataclass(frozen=True, eq=False)
class Plan:
    description: str
    notes: list[str]  # what a reader of the file should know
    input_names: list[str]
    levels: list[Levels]
    output_names: tuple[str, ...]
    x: Values
    prediction: Values
    distance: Values
    level: float | None = None
    bounds: tuple[Values, ...] = ()  # lower and upper, if there is a level

    @property
    def results(self) -> list[Values]:
        return [self.prediction, self.distance, *self.bounds]

    @property
    def percent(self) -> str:
        return f"{100 * (self.level or 0):.10g}%"

    def check_size(self, *, with_factors: bool = True) -> None:
        count = count_numbers(self.results, with_factors=with_factors) if self.bounds else 0
        if count > _MOST_NUMBERS:
            raise TooLargeError(
                f"with its intervals this model holds {count:,} numbers; an export takes at most "
                f"{_MOST_NUMBERS:,}."
            )


def plan_of(trained: Trained, level: float | None = None, notes: Sequence[str] = ()) -> Plan:
    schema = trained.inputs
    row = Row(Program().step("input", len(trained.used_inputs)), trained)
    return Plan(
        description=described(trained),
        notes=list(notes),
        input_names=[schema.names[j] for j in trained.used_inputs],
        levels=[schema.levels[j] for j in trained.used_inputs],
        output_names=trained.outputs.names,
        x=row.x,
        prediction=forecasting.prediction(row),
        distance=outside.distance(row),
        level=level,
        bounds=() if level is None else forecasting.interval(row, level),
    )


def described(trained: Trained) -> str:
    count = len(trained.predictor.members)
    what = str(trained.spec) if count == 1 else f"a mix of {count} fits (leading: {trained.spec})"
    return f"{what}, trained on {trained.n_rows} rows"
