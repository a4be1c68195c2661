"""The core's job for the evidence prior, and its result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlpselect._arrays import Floats
from mlpselect._core.loader import native
from mlpselect._core.problem import Fit, Poll, Problem

# A mode's log evidence is divided by this much for each effective weight, since the Laplace
# approximation's error grows with them. Failed starts drop out, and the rest count about equally.
TEMPERATURE = 0.3


@dataclass(frozen=True, eq=False)
class EvidenceFit(Fit):
    """One mode. Its objective is the misfit plus sum(precisions theta^2) / 2."""

    precisions: Floats  # of each weight
    log_evidence: float  # of the standardised outputs
    effective_weights: float
    weight: float  # its share in the mixture of a job's modes


@dataclass(frozen=True, eq=False)
class EvidenceJob:
    problem: Problem  # its decay, tolerance and noise covariance play no part
    starts: int
    max_modes: int
    seed: int
    probe: Floats | None = None  # inputs of new rows
    screening: Problem | None = None  # on fewer rows, where each start does most of its climb

    @property
    def rough_seconds(self) -> float:
        return 5 * self.problem.rough_seconds(self.starts)

    @staticmethod
    def run(
        jobs: Sequence[EvidenceJob], threads: int, poll: Poll = None
    ) -> list[list[EvidenceFit]]:
        """Each job's modes, in order of falling evidence."""
        return [_as_mixture(modes) for modes in native().evidence(jobs, threads, poll)]


def _as_mixture(modes: list[dict[str, Any]]) -> list[EvidenceFit]:
    temperature = max(1.0, TEMPERATURE * modes[0]["effective_weights"])
    shares = [
        mode["times_reached"]
        * math.exp((mode["log_evidence"] - modes[0]["log_evidence"]) / temperature)
        for mode in modes
    ]
    outputs = len(modes[0]["covariance"])
    for mode in modes:
        mode["probe_means"] = mode["probe_means"].reshape(-1, outputs)
        mode["probe_covariances"] = mode["probe_covariances"].T.reshape(-1, outputs, outputs)
    return [
        EvidenceFit(weight=share / sum(shares), **mode)
        for mode, share in zip(modes, shares, strict=True)
    ]
