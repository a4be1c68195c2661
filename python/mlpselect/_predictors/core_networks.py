"""A mixture of networks as the core evaluates it: all members and their average in one pass."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._core.loader import native
from mlpselect._predictors.forecast import AVERAGING_ROUNDS
from mlpselect._predictors.network import NetworkMember
from mlpselect._table.maps import InputMap


class CoreNetworks:
    """It reads encoded rows without gaps, and gives standardised values."""

    def __init__(
        self, members: Sequence[NetworkMember], shares: Floats, reach: Floats | None
    ) -> None:
        self._members, d = members, len(members[0].covariance)
        maps = list(dict.fromkeys(member.inputs for member in members))
        # The core only shifts and scales. It is handed the results of other maps side by side.
        self._maps = [] if all(map(_only_scales, maps)) else maps
        ends = np.cumsum([each.width for each in maps])
        scalings = [
            (np.arange(end - each.width, end), np.zeros(each.width), np.ones(each.width))
            if self._maps
            else (each.columns, each.centre, each.scale)
            for each, end in zip(maps, ends, strict=True)
        ]
        self._core = native().network_mixture(
            scalings,
            [
                (maps.index(m.inputs), (*m.hidden, d), m.activation == "tanh", m.theta, share)
                for m, share in zip(members, shares.tolist(), strict=True)
            ],
            0 if reach is None else AVERAGING_ROUNDS,
            np.ones(d) if reach is None else reach,
        )

    def centre(self, x: Floats) -> Floats:
        return self._core.centre(self._read(x))

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        """The centre, and the function's covariance with the members' disagreement."""
        posteriors = [member.posterior.for_the_core for member in self._members]
        centre, covariance = self._core.moments(self._read(x), posteriors)
        return centre, covariance.reshape(*centre.shape, centre.shape[1])

    def _read(self, x: Floats) -> Floats:
        return np.hstack([each(x) for each in self._maps]) if self._maps else x


def _only_scales(inputs: InputMap) -> bool:
    return not inputs.steps and inputs.directions is None and inputs.warp is None
