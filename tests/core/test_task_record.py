"""The trace of the core's loops, and the calculation that bench/scale.py makes from it."""

import numpy as np
import pytest

from mlpselect._core import Problem
from scale_parts import cores
from steps import search, search_job


@pytest.mark.parametrize(
    ("threads", "loop", "expected"),
    [
        (1, [[1], [2], [3]], 6),
        (2, [[1], [1], [3]], 4),
        (2, [[3], [1], [1]], 3),
        (16, [[1, [[2], [3]], 1], [2]], 5),
        (2, [[[[2], [2], [2]]], [1]], 4),  # a free thread joins an inner loop
        (2, [[1], [[[2], [2], [2]]]], 6),  # the outer loop's own thread does not
    ],
)
def test_schedules_worked_out_by_hand(threads, loop, expected):
    assert cores.duration([loop], threads) == expected


def test_half_of_a_call_outside_its_tasks_halves_the_gain():
    found = cores.Record([[[1.0]] * 4], 8.0, 4)
    assert found.speed_ups(0) == (4, 8 / 5)
    assert found.speed_ups(1 / 6) == (2, 8 / 6)


def test_traced_searches_show_side_by_side_and_are_unchanged(core, teacher):
    jobs, found = [search_job(Problem(teacher(200), (4,)), 64, seed=s) for s in range(4)], []
    record = cores.record(lambda threads: found.extend(search(jobs, threads)), 16)
    assert 0 < record.in_tasks <= record.seconds
    assert 1.5 < record.speed_ups(0)[0] <= 16
    np.testing.assert_array_equal(found[0][0].theta, search(jobs, 2)[0][0].theta)
    assert core.finish_trace() == []
