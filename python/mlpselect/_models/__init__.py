"""The kinds of model. Each has a file here, a folder in cpp/core/models, and a line below."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from mlpselect._settings import Options
from mlpselect._spec import Spec

if TYPE_CHECKING:
    from mlpselect._models.kind import Kind

# Each kind's name, with its file and its class there. A file is imported when it is first needed.
KINDS = {
    "conjugate": ("network", "Conjugate"),
    "evidence": ("network", "Evidence"),
    "sampled": ("sampled", "Sampled"),
    "polynomial": ("polynomial", "PolynomialKind"),
    "pls": ("pls", "PLSKind"),
    "gaussian_process": ("gaussian_process", "GaussianProcessKind"),
    "band_process": ("band_process", "BandProcessKind"),
    "network_each": ("network", "NetworkEachKind"),
    "yardstick": ("yardstick", "YardstickKind"),
    "blend": ("kind", "BlendKind"),
    "compact": ("compact", "CompactKind"),
}


@cache
def kind_named(name: str) -> Kind:
    file, class_name = KINDS[name]
    kind: Kind = getattr(import_module(f"{__name__}.{file}"), class_name)(name)
    return kind


def kind_of(spec: Spec, options: Options) -> Kind:
    return kind_named(spec._engine or spec.prior or options.prior)


def kinds_of(specs: Sequence[Spec] | None, options: Options) -> list[Kind]:
    """Without candidates, that of the automatic search."""
    found = [kind_of(spec, options) for spec in specs or ()]
    return list(dict.fromkeys(found)) or [kind_named(options.prior)]


def check_options(specs: Sequence[Spec] | None, options: Options) -> None:
    """Refuses options that the call's prior cannot follow, unless a candidate names another."""
    if all(spec.prior in (None, options.prior) for spec in specs or ()):
        kind_named(options.prior).check_options(options)


def as_used(options: Options, specs: Sequence[Spec] | None) -> Options:
    """For a result: with the defaults on which the candidates' kinds agree, and no executor."""
    settings = [kind.defaults(options) for kind in kinds_of(specs, options)]
    agreed = {
        name: value
        for own in settings
        for name, value in own.items()
        if all(other.get(name, value) == value for other in settings)
    }
    return replace(options, executor=None, **agreed)


def own_options(spec: Spec, options: Options) -> Options:
    """For one candidate's model: without what only others in its table followed."""
    kind = kind_of(spec, options)
    refit = options.refit if kind.has_warm_refits else options.refit and "fresh"
    prior = spec.prior or options.prior
    return replace(options, prior=prior, refit=refit, executor=None, **kind.defaults(options))
