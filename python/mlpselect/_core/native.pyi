"""What each build of the core offers. The bindings are in cpp/bindings."""

from collections.abc import Sequence
from typing import Any, Protocol

from mlpselect._arrays import Floats
from mlpselect._core.conjugate import HeldOutJob, SearchJob
from mlpselect._core.problem import Poll, Problem

class ConditionedProcess(Protocol):
    def variance(self, x: Floats) -> Floats: ...
    def covariance(self, a: Floats, b: Floats) -> Floats: ...

class Native(Protocol):
    HAS_THREADS: bool
    NOISE_FLOOR: float
    PROCESS_JITTER: float

    def openmp_threads(self) -> int: ...
    def search(
        self, jobs: Sequence[SearchJob], threads: int, progress: Poll
    ) -> list[list[dict[str, Any]]]: ...
    def hold_out(
        self, jobs: Sequence[HeldOutJob], threads: int, progress: Poll
    ) -> list[dict[str, Any]]: ...
    def evidence(self, jobs: Sequence[Any], threads: int, progress: Poll) -> list[Any]: ...
    def bounded(self, jobs: Sequence[Any], threads: int, progress: Poll) -> list[Any]: ...
    def weight_covariance(
        self, problem: Problem, theta: Floats, precisions: Floats
    ) -> tuple[Floats, Floats]: ...
    def output_covariances(
        self, problem: Problem, theta: Floats, factor: Floats, prior_variances: Floats
    ) -> Floats: ...
    def fit_processes(self, jobs: Sequence[Any], threads: int, progress: Poll) -> list[Any]: ...
    def process_means(
        self,
        logs: Floats,
        constant_variance: float,
        centres: Floats,
        coefficients: Floats,
        x: Floats,
    ) -> list[Floats]: ...
    def process_slopes(
        self,
        logs: Floats,
        constant_variance: float,
        centres: Floats,
        coefficients: Floats,
        x: Floats,
    ) -> list[Floats]: ...
    def condition_process(
        self, logs: Floats, constant_variance: float, centres: Floats, weights: Floats
    ) -> ConditionedProcess: ...

    # Single steps of the method, for tests and benchmarks.
    def process_likelihood(
        self, logs: Floats, constant_variance: float, x: Floats, y: Floats, weights: Floats
    ) -> dict[str, Any]: ...
    def minimise(self, problem: Problem, theta: Floats, max_steps: int = ...) -> dict[str, Any]: ...
    def derivatives(self, problem: Problem, theta: Floats) -> dict[str, Any]: ...
    def normal_matrix(self, problem: Problem, theta: Floats, repeats: int = 1) -> Floats: ...
    def jacobian(self, problem: Problem, theta: Floats) -> list[Floats]: ...
