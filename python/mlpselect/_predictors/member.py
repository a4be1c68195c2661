"""What a mixture asks of each of its fitted functions."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._operations import Operation
from mlpselect._table.maps import InputMap


class Member(Protocol):
    """It reads standardised inputs z, which `inputs` makes, and gives d standardised outputs."""

    @property
    def inputs(self) -> InputMap: ...

    @property
    def covariance(self) -> Floats:
        """Of the noise, d x d. Under Student noise, its scale matrix."""

    @property
    def n_parameters(self) -> int: ...

    def outputs(self, z: Floats) -> Floats:
        """Rows x d."""

    def uncertainty(self, z: Floats) -> Floats:
        """The covariance of the function, without the noise: rows x d x d."""

    def slopes(self, z: Floats) -> Floats:
        """The outputs' derivatives by z: rows x d x inputs."""

    def deviations(self, z: Floats, generator: np.random.Generator, count: int) -> Floats:
        """Draws of the function less `outputs`, each joint over the rows: count x rows x d."""

    def operations(self) -> list[Operation]:
        """`outputs`, as the exports carry it out."""

    def record(self) -> dict[str, Any]:
        """Plain values and arrays for the model file, which its engine's `read_member` reads."""


@runtime_checkable
class VaryingNoise(Protocol):
    """A member whose noise depends on the row. Its `covariance` is that of a typical one."""

    def moments(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """`outputs`, `uncertainty`, and each row's noise: rows x d x d."""
