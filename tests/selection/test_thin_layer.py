"""Python does nothing for each fold, and loads little."""

import sys

import pytest

import mlpselect as ms
from made_up import curved
from runs import output_of, start_python

pytestmark = pytest.mark.usefixtures("quiet")


def calls_of(work):
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event in ("call", "c_call")

    work()  # so that imports do not count
    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    "work",
    [
        lambda X, y, folds: ms.select(X, y, range(3), folds=folds, repeats=1, refit="fresh"),
        lambda X, y, folds: ms.select(X, y, range(3), folds=folds, repeats=1),
        lambda X, y, folds: ms.train(X, y, folds=folds),
    ],
    ids=["fresh", "warm", "train"],
)
def test_a_further_fold_costs_under_a_hundred_calls(work):
    X, Y = curved(50)
    few, many = (calls_of(lambda count=count: work(X, Y[:, 0], count)) for count in (5, 25))
    assert (many - few) / 20 < 100


def test_a_selection_of_two_candidates_loads_few_modules_and_no_heavy_library():
    script = """
import sys, mlpselect as ms
ms.select([[i] for i in range(30)], [i % 7 + i for i in range(30)], [0, 1])
print(*sys.modules)
"""
    modules = output_of(start_python("-c", script)).split()
    assert len([name for name in modules if name.startswith("mlpselect")]) <= 50
    assert not {"pandas", "scipy", "jinja2"} & set(modules)
