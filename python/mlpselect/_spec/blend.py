"""The candidate that `train` makes of other candidates."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from mlpselect import _checks as checks
from mlpselect import _limits as limits
from mlpselect._spec.candidates import Spec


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
        parts = checks.at_most(limits.MAX_CANDIDATES, "parts", self.parts)
        object.__setattr__(self, "parts", tuple(map(str, parts)))
        super().__post_init__()

    @property
    def _in_a_sentence(self) -> str:
        return "the blend"

    def __str__(self) -> str:
        return "blend"
