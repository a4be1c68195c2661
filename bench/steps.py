"""The core's steps on standardised rows, with their results as plain objects."""

from types import SimpleNamespace
from unittest.mock import patch

from mlpselect._core import native
from mlpselect._models import kind_named
from mlpselect._models.predictor import predictor_from


def search_job(problem, starts, max_modes=1, seed=0, **more):
    return {"problem": problem, "starts": starts, "max_modes": max_modes, "seed": seed, **more}


def search(jobs, threads=1, poll=None):
    """For each job, its modes."""
    found = native().search(jobs, threads, poll)
    return [[SimpleNamespace(**mode) for mode in modes] for modes in found]


def hold_out(problem, theta, left_out, scored=None, newton=False, threads=1):
    job = {"problem": problem, "theta": theta, "left_out": left_out, "scored": scored or left_out}
    return SimpleNamespace(**native().hold_out(job | {"newton": newton}, threads))


def fitted(kind, rows, seed=0, threads=1, **settings):
    """A kind's mixture, which can give only standardised results."""
    record, _ = native().fit_standardised(kind, settings, *vars(rows).values(), seed, threads)
    return predictor_from(record, None, kind_named(kind).member_type)


def fitted_network(kind, problem, starts=1, max_modes=None, **more):
    settings = {name: value for name, value in vars(problem).items() if name != "rows"}
    modes = max_modes or starts
    return fitted(kind, problem.rows, starts=starts, max_modes=modes, **settings, **more)


def with_settings(kind, **more):
    """Within this context the kind's fits get settings that no option reaches."""
    own = kind_named(kind)
    usual = own.settings
    return patch.object(own, "settings", lambda *given, **named: usual(*given, **named) | more)
