"""The record of the core's tasks, and the calculation that bench/scale.py makes from it."""

import numpy as np
import pytest
from mlpselect._core.conjugate import SearchJob

from mlpselect._core import Problem
from scale_parts import cores


@pytest.mark.parametrize(
    ("threads", "seconds", "waits", "starting", "expected"),
    [
        (1, [1, 2, 3], [[], [], []], 9, 6),
        (2, [1, 1, 3], [[], [], []], 0, 4),
        (2, [3, 1, 1], [[], [], []], 0, 3),
        (16, [1, 2, 3], [[], [0], [1]], 0, 6),
        (2, [3, 1, 1], [[], [0], []], 0, 4),  # the thread that waits takes no other task
        (3, [1, 1, 1], [[], [], []], 0.25, 1.5),
    ],
)
def test_schedules_worked_out_by_hand(threads, seconds, waits, starting, expected):
    stage = {"threads": threads, "seconds": seconds, "waits": waits}
    assert cores.duration(stage, starting) == expected


def test_half_of_a_call_outside_its_tasks_halves_the_gain():
    stage = {"threads": 4, "seconds": [1.0] * 4, "waits": [[]] * 4}
    assert cores.Record([stage], 8.0).speed_ups(0) == (4, 8 / 5)


def test_a_search_records_its_starts_and_their_waits_and_is_unchanged(core, teacher):
    job, found = SearchJob(Problem(teacher(60), (2,)), starts=64, seed=0, max_modes=3), []
    record = cores.record(lambda: found.extend(core.search([job], 16, None)))
    starts = record.stages[0]
    assert starts["threads"] == 16
    assert min(starts["seconds"]) >= 0 < record.in_tasks <= record.seconds
    assert all(task < later for later, waits in enumerate(starts["waits"]) for task in waits)
    assert any(starts["waits"])
    np.testing.assert_array_equal(found[0][0]["theta"], core.search([job], 2, None)[0][0]["theta"])
    assert core.finish_task_record() == []
