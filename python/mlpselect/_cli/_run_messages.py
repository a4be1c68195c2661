"""Says on standard error what a checkpoint did, and prints a run's warnings plainly."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlpselect._cli._output import say_notes, say_warnings
from mlpselect._errors import RunWarning, TrainingRowsWarning


class _Reuse(logging.Handler):
    """Adds up the checkpoint's reports, of which there is one for each step of the work."""

    def __init__(self) -> None:
        super().__init__()
        self._totals: dict[str, dict[str, Any]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        report = vars(record)
        first = {**report, "reused": 0, "total": 0, "text": record.getMessage()}
        total = self._totals.setdefault(report["what"], first)
        total["reused"] += report["reused"]
        total["total"] += report["total"]

    def summary(self) -> list[str]:
        if not self._totals:
            return []
        last = list(self._totals.values())[-1]  # a batch reports after its tables
        text = "Checkpoint {folder!r}: reused {reused:,} of {total:,} {what}.".format_map(last)
        return [text if last["reused"] else last["text"]]


@contextmanager
def run_messages() -> Iterator[None]:
    log, reuse, show_other = (
        logging.getLogger("mlpselect.checkpoint"),
        _Reuse(),
        warnings.showwarning,
    )
    level = log.level

    def show(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
        if issubclass(category, RunWarning):
            say_warnings([str(message)])
        elif issubclass(category, TrainingRowsWarning):
            say_notes([str(message)])
        else:
            show_other(message, category, *rest, **more)

    log.setLevel(logging.INFO)
    log.addHandler(reuse)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", RunWarning)
            warnings.showwarning = show
            yield
    finally:
        log.removeHandler(reuse)
        log.setLevel(level)
        say_notes(reuse.summary())
