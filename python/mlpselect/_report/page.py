"""The reports, each one self-contained HTML page: of a selection, and of later samples."""

from __future__ import annotations

import contextlib
import os
import platform
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

import mlpselect.plot as plot
from mlpselect._core import instruction_set
from mlpselect._errors import InputError, SelectionWarning
from mlpselect._files.atomic import write_atomically
from mlpselect._findings import only_informs
from mlpselect._fitted.calibration import LEVEL
from mlpselect._fitted.figures import FALSE_ALARM, failed_tests, tests_in_words
from mlpselect._report import curves, effects, equation, summary
from mlpselect._report.drawing import MOST_NAMES
from mlpselect._report.figures import Predictions, figures_table, row_label
from mlpselect._report.markup import filled
from mlpselect._report.settings import python_call
from mlpselect._result.samples import Validation, calibration_review

if TYPE_CHECKING:
    import pandas

    from mlpselect._fitted.model import Model
    from mlpselect._result.selection import Selection


def write_report(
    selection: Selection,
    path: str | os.PathLike[str],
    command: str | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Writes a selection's HTML report. `notes` say how a command read its file."""
    write_atomically(path, page_html(selection, command, notes))


def page_html(selection: Selection, command: str | None = None, notes: Sequence[str] = ()) -> str:
    calibration, indices = calibration_review(selection), None
    if not calibration and len(selection.model.input_names) <= MOST_NAMES:
        # An old pickle of pretreated spectra knows no ranges. The page shows any warning itself.
        with contextlib.suppress(InputError), warnings.catch_warnings():
            warnings.simplefilter("ignore", SelectionWarning)
            indices = selection.model.sensitivity()
    system = (
        f"({instruction_set()}), NumPy {np.__version__}, Python {platform.python_version()}, "
        f"{platform.system()} {platform.machine()}"
    )
    return filled(
        "selection",
        selection=selection,
        calibration=calibration,
        indices=indices,
        figures=figures_table(selection.figures()),
        held_out=Predictions.of(selection.held_out).by_row(),
        call=python_call(selection),
        command=command,
        notes=notes,
        system=system,
        level=LEVEL,
        most_names=MOST_NAMES,
        plot=plot,
        along=curves,
        effects=effects,
        equation=equation,
        summary=summary,
        only_informs=only_informs,
        row_label=row_label,
    )


def write_validation(
    path: str | os.PathLike[str],
    model: Model,
    figures: pandas.DataFrame,
    samples: Validation,
    notes: Sequence[str] = (),
    command: str | None = None,
) -> None:
    """Writes the HTML report of `Model.score`'s `figures`. `notes` are as for `write_report`."""
    page = filled(
        "validation",
        model=model,
        later=samples,
        figures=samples.with_ranges(figures),
        verdict=tests_in_words(figures),
        failed=failed_tests(figures),
        false_alarm=FALSE_ALARM,
        notes=notes,
        command=command,
    )
    write_atomically(path, page)
