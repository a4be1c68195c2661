"""Candidates refitted from scratch on each fold: scaling, components and search."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlpselect._engines import engine_for, fit_all
from mlpselect._engines.base import HeldOutNoise, Request
from mlpselect._predictors.mixture import Mixture
from mlpselect._runner.runner import Runner
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import Options
from mlpselect._validation.fold_loop import Fold, FoldLoop
from mlpselect._validation.scores import FoldForecast, Scores

Inputs = tuple[str | int, ...]


@dataclass(frozen=True)
class Contender:
    spec: Spec
    # Where its inputs were picked on all rows: those that each fold picked in their place.
    inputs_by_fold: tuple[Inputs, ...] = ()

    def in_fold(self, fold: int) -> Spec:
        return (
            self.spec._but(inputs=self.inputs_by_fold[fold]) if self.inputs_by_fold else self.spec
        )


@dataclass(frozen=True, eq=False)
class Refitted:
    scores: Scores
    networks: list[Mixture]  # each fold's, if the candidate has hidden units


def refit_on_folds(
    loop: FoldLoop,
    contenders: Sequence[Contender],
    options: Options,
    runner: Runner,
    label: str,
    *,
    is_check: bool,
) -> list[Refitted]:
    networks: list[list[Mixture]] = [[] for _ in contenders]

    def procedure(folds: Sequence[Fold]) -> Iterator[list[FoldForecast]]:
        requests = [
            Request(fold.training, each.in_fold(fold.number), options, fold.seed, is_check)
            for fold in folds
            for each in contenders
        ]
        fits = iter(fit_all(requests, runner, label))
        for _ in folds:
            own = [next(fits) for _ in contenders]
            for kept, fitted in zip(networks, own, strict=True):
                kept += [fitted.predictor] if fitted.spec.hidden else []
            yield [fitted.held_out for fitted in own if fitted.held_out]

    def finished(contender: Contender, scores: Scores) -> Scores:
        engine = engine_for(contender.spec, options)
        return engine.finished(scores) if isinstance(engine, HeldOutNoise) else scores

    return list(map(Refitted, map(finished, contenders, loop.run(procedure)), networks))
