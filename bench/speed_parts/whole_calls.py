"""Whole public calls, with their reading and checking, beside the NumPy baseline's bare loops."""

from functools import partial

import baseline
import mlpselect as ms
from speed_parts import common
from speed_parts.common import Work, duration, markdown, timed, times
from speed_parts.selection import small_table
from tables import TrainTest

# The baseline refits so many rows of each mode, and its time is scaled up to all of them.
SAMPLED_ROWS = 20


def numpy_seconds(work: Work, units: int, modes: int) -> tuple[float, float]:
    """Of its search from the usual 48 starts, and of leaving each row out of those modes."""
    rows = work.rows()
    table = rows.x, rows.y, (rows.x.shape[1], units, rows.y.shape[1])
    searching, fits = timed(partial(baseline.search, *table, starts=48, max_modes=modes))
    some = range(0, len(rows.x), max(len(rows.x) // SAMPLED_ROWS, 1))
    refitting, _ = timed(lambda: [baseline.leave_one_out(f.theta, *table, rows=some) for f in fits])
    return searching, refitting * len(rows.x) / len(some)


def measure() -> str:
    small = Work("40 rows", TrainTest(*small_table(0, 40), *small_table(0, 10)), range(1, 4))
    lines = []
    for work, units in ((small, 1), (common.tecator(), 3), (common.simulated(), 5)):
        (X, Y), options = work.table[:2], {"components": work.components, "threads": 1}
        model = ms.fit(X, Y, units, max_modes=1, **options)
        calls = {
            f"`cross_validate`, {units} units": (
                timed(partial(ms.cross_validate, model, X, Y, threads=1), 5)[0],
                numpy_seconds(work, units, 1)[1],
            ),
            # The baseline has no fresh folds, so it does less.
            "`select`": (
                timed(partial(ms.select, X, Y, work.units, **options), 3)[0],
                sum(sum(numpy_seconds(work, each, 4)) for each in work.units),
            ),
        }
        for name, (ours, theirs) in calls.items():
            lines.append([work.label, name, duration(ours), duration(theirs), times(theirs / ours)])
    return markdown(["work", "call", "time", "NumPy", "times as fast"], lines)
