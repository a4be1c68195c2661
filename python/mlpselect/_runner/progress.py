"""A progress bar on standard error."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_PER_FRAME = 0.1


@contextmanager
def progress_bar(label: str, wanted: bool | None) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. By default the bar shows on a terminal."""
    if not (sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console,
        transient=console.is_terminal,
        auto_refresh=False,  # which takes a thread, whose locks a forked worker would inherit
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task, drawn_at = bar.add_task(label, total=1), time.monotonic()

        def show(done: float) -> None:
            nonlocal drawn_at
            bar.update(task, completed=done)
            if time.monotonic() > drawn_at + _SECONDS_PER_FRAME:
                bar.refresh()
                drawn_at = time.monotonic()

        yield show
        bar.update(task, completed=1)
