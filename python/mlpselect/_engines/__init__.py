"""The ways of fitting. Each has its own files here, and a line in `_registry`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

from mlpselect._engines.base import Engine, Fitted, Request, Size
from mlpselect._errors import InputError
from mlpselect._registry import ENGINES
from mlpselect._runner.runner import Runner
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import Options
from mlpselect._validation.folds import FoldHabits
from mlpselect._validation.training import TrainingSet


def engine_named(name: str) -> Engine:
    engine: Engine = import_module(f"{__name__}.{name}").ENGINE
    return engine


def engine_for(spec: Spec, options: Options) -> Engine:
    return engine_named(spec._engine or spec.prior or options.prior)


def name_of_reader(member: object) -> str | None:
    """The first engine that reads such a member."""
    return next((name for name in ENGINES if type(member) is engine_named(name).member_type), None)


def engines_of(specs: Sequence[Spec] | None, options: Options) -> list[Engine]:
    """Without candidates, that of the automatic search."""
    found = [engine_for(spec, options) for spec in specs or ()]
    return list(dict.fromkeys(found)) or [engine_named(options.prior)]


def fold_habits(specs: Sequence[Spec] | None, options: Options) -> FoldHabits:
    return FoldHabits.shared_by([engine.traits.folds for engine in engines_of(specs, options)])


def check_options(specs: Sequence[Spec] | None, options: Options) -> None:
    """Refuses options that the call's prior cannot follow, unless a candidate names another."""
    if all(spec.prior in (None, options.prior) for spec in specs or ()):
        engine_named(options.prior).check_options(options)


def as_used(options: Options, specs: Sequence[Spec] | None) -> Options:
    """For a result: with the defaults on which the candidates' engines agree, and no executor."""
    settings = [engine.settings(options) for engine in engines_of(specs, options)]
    agreed = {
        name: value
        for own in settings
        for name, value in own.items()
        if all(other.get(name, value) == value for other in settings)
    }
    return replace(options, executor=None, **agreed)


def own_options(spec: Spec, options: Options) -> Options:
    """For one candidate's model: without what only others in its table followed."""
    options = as_used(replace(options, prior=spec.prior or options.prior), [spec])
    is_warm = engine_for(spec, options).traits.folds.has_warm_refits
    return options if is_warm or options.refit is None else replace(options, refit="fresh")


def size_of(spec: Spec, training: TrainingSet, options: Options) -> Size:
    """Raises InputError for a candidate that these rows cannot feed, or that is past a limit."""
    if isinstance(spec.components, int):
        rows, width = training.standardised_for(spec).rows.x.shape
        if 0 < width < spec.components:
            raise InputError(
                f"components={spec.components} is more than the {width} that these {rows} rows "
                f"of inputs span. Ask for at most {width}."
            )
    return engine_for(spec, options).size(spec, training)


def fit_all(requests: Sequence[Request], runner: Runner, label: str) -> list[Fitted]:
    """Each engine gets all of its requests at once."""
    engines = [engine_for(request.spec, request.options) for request in requests]
    fits = {}
    for engine in dict.fromkeys(engines):
        own = [request for request, its in zip(requests, engines, strict=True) if its is engine]
        fits[engine] = iter(engine.fit(own, runner, label))
    return [next(fits[engine]) for engine in engines]
