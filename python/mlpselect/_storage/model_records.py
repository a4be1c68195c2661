"""The records of which a model is made. Their names and fields are the stored format.

A new field needs a default. Any other change needs a new version, and a migration.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args

from mlpselect._arrays import Deferred, Floats
from mlpselect._fitted.calibration import Calibration, Coverage, ExpectedError
from mlpselect._fitted.domain import Domain, Extent, Leverage
from mlpselect._fitted.equation import Equation
from mlpselect._fitted.trained import Trained
from mlpselect._models import KINDS, kind_named
from mlpselect._models.predictor import Blend, Law, Member, Mixture, Recipe
from mlpselect._settings import Options
from mlpselect._storage.container import require
from mlpselect._storage.converter import Converter, Layout
from mlpselect._table.maps import InputMap, MeanMap, OutputMap
from mlpselect._table.missing import InputLaw
from mlpselect._table.scaling import Transform
from mlpselect._table.schema import Schema
from mlpselect._transfer.predictor import Standardisation, Transferred

MAX_MEMBERS = 10_000  # parts that share parts could else make a small file a huge model


# A predictor's record leaves out what follows from its other fields, or from its model's schema.


def _mixture(
    outputs: OutputMap,
    law: Law,
    members: tuple[Member, ...],
    shares: Floats,
    input_law: InputLaw | None = None,
    threads: int | None = None,
) -> Mixture:
    return Mixture(outputs, law, members, shares, input_law=input_law, threads=threads)


def _blend(
    outputs: OutputMap,
    parts: tuple[Mixture, ...],
    recipe: Recipe,
    input_law: InputLaw | None = None,
    threads: int | None = None,
) -> Blend:
    count = sum(len(part.members) for part in parts)
    require(0 < count <= MAX_MEMBERS, "a blend", f"of 1 to {MAX_MEMBERS:,} members")
    return replace(Blend.by(recipe, parts), outputs=outputs, input_law=input_law, threads=threads)


def _ready(value: Calibration | Domain | tuple[Equation, ...]) -> Deferred[Any]:
    return Deferred.ready(value)


def _layouts_of_kinds() -> Iterator[tuple[str, Layout]]:
    """Each kind's candidate and member, and the dataclasses that the member's fields declare."""

    def inside(hint: Any) -> Iterator[tuple[str, Layout]]:
        if not (isinstance(hint, type) and dataclasses.is_dataclass(hint)):
            for each in get_args(hint):
                yield from inside(each)
        elif hint is not InputMap:
            words = re.sub(r"\B([A-Z])", r"_\1", hint.__name__).lower()
            layout = Layout(hint)
            yield f"{hint.kind}_member" if issubclass(hint, Member) else words, layout
            for each in layout.types.values():
                yield from inside(each)

    for kind in map(kind_named, KINDS):
        yield f"{kind.outcome}_spec", Layout(kind.spec_type)
        yield from inside(kind.member_type)


MODELS = Converter(
    {
        "trained": Layout(Trained),
        "options": Layout(Options),
        "schema": Layout(Schema),
        "mixture": Layout(Mixture, _mixture),
        "blend": Layout(Blend, _blend),
        "recipe": Layout(Recipe),
        "transferred": Layout(Transferred, Transferred.around),
        "standardisation": Layout(Standardisation),
        "law": Layout(Law),
        "input_law": Layout(InputLaw),
        "input_map": Layout(InputMap),
        "output_map": Layout(OutputMap),
        "mean_map": Layout(MeanMap),
        "transform": Layout(Transform),
        "deferred": Layout(Deferred, _ready, lambda deferred: {"value": deferred.get()}),
        "calibration": Layout(Calibration),
        "coverage": Layout(Coverage, is_read_only=True),
        "expected_error": Layout(ExpectedError),
        "domain": Layout(Domain),
        "equation": Layout(Equation),
        "leverage": Layout(Leverage),
        "extent": Layout(Extent),
        **dict(_layouts_of_kinds()),
    }
)
