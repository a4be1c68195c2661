"""What a selection's report gains when its inputs were treated as a spectrum."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlpselect._fitted.calibration import LEVEL
from mlpselect._report import acceptance, spectral_plots
from mlpselect._report.drawing import short
from mlpselect._report.markup import element, section, table
from mlpselect._report.spectral_sections import Samples, SpectralSections, in_pairs
from mlpselect._report.summary import Predictions, held_out_rows, tested_rows
from mlpselect._report.text import number, significant, told_apart
from mlpselect._result.screen import ODD, Listed
from mlpselect._result.spectra import calibration_of

if TYPE_CHECKING:
    from mlpselect import Selection

_MOST_LISTED = 40


class CalibrationParts(NamedTuple):
    opening: str = ""
    spectra: str = ""
    closing: str = ""


def calibration_parts(selection: Selection) -> CalibrationParts:
    """All empty, without a spectrum."""
    if (found := calibration_of(selection)) is None:
        return CalibrationParts()
    (trained, spectrum, own, test, listed), tested = found, tested_rows(selection)
    names = {each.row: _name(own.positions[each.row], own.names) for each in listed}
    odd = {each.row: names[each.row] for each in listed if each.finding == ODD}
    calibration = Samples(spectral_plots.CALIBRATION, own.x, odd)
    rows, others = [_line(each, names[each.row]) for each in listed], []
    distance = (test or own).distance
    if test:
        furthest = np.argsort(-distance)[: np.count_nonzero(distance > 1)].tolist()
        outside = {k: _name(test.positions[k], test.names, "test row") for k in furthest}
        others.append(Samples("test", test.x, outside))
        rows += [
            [short(name, 60), "test sample outside", number(distance[k], 1), "", "", ""]
            for k, name in outside.items()
        ]
    sections = SpectralSections(trained, spectrum, calibration)
    spectra = [
        sections.spectra(calibration, "Odd spectra"),
        sections.bands(),
        sections.scores(*others),
        _outliers(rows),
        _against_pls(selection),
    ]
    observed = tested.observed if tested else own.y
    outside_counts = ((distance > 1) @ (1 * ~np.isnan(observed))).tolist()
    opening = _key_figures(selection, tested, outside_counts)
    return CalibrationParts(opening, "\n".join(spectra), acceptance.signature())


def _name(position: int, names: Sequence[str] | None, row: str = "row") -> str:
    return (names[position] if names else "") or f"{row} {position + 1}"


def _key_figures(selection: Selection, tested: Predictions | None, outside: list[int]) -> str:
    figures = selection.figures()
    figures = figures[figures["set"] == ("test" if tested else "cross-validation")]
    coverage = selection.test_coverage if tested else selection.model.coverage.calibrated
    source = "Of the test samples, which the calibration has not seen."
    if not tested:
        source = (
            "No test samples were set aside, so these figures are cross-validated and there is no "
            "RMSEP. For one, give test= (--test, or --test-kennard-stone)."
        )
    return acceptance.key_figures(
        figures.assign(coverage=coverage).to_dict("records"),
        (tested or held_out_rows(selection)).observed,
        outside,
        LEVEL,
        "RMSEP" if tested else "RMSECV",
    ) + element("p", f"{source} {acceptance.KEY}", "note")


def _line(each: Listed, name: str) -> list[str]:
    values = ["", ""] if each.output is None else told_apart(each.observed, each.predicted)
    where = short(each.output or f"most at {each.channel}", 60)
    return [
        short(name, 60),
        each.finding.replace("_", " "),
        number(each.distance, 1),
        where,
        *values,
    ]


def _outliers(rows: list[list[str]]) -> str:
    if not rows:
        return section("Outliers", "No spectrum is odd, and no reference value is doubtful.")
    headers = ["sample", "finding", "times the limit", "where", "reference", "predicted"]
    return section(
        "Outliers",
        "An odd spectrum is unlike the others: scan it again. A doubtful reference value is far "
        "from what its ordinary spectrum predicts when held out: ask the laboratory. None was "
        "dropped, but odd spectra do not count towards the domain."
        + f" These are the first {_MOST_LISTED} of {len(rows)}."
        * (len(rows) > _MOST_LISTED),
        table(headers, rows[:_MOST_LISTED], words=["sample", "finding", "where"]),
    )


def _against_pls(selection: Selection) -> str:
    if selection.baseline is None:
        return ""
    against, curves = selection.against_pls(), selection.pls_curve().groupby("output", sort=False)
    rows = [
        [
            short(row["output"], 60),
            *map(significant, (row["rmse"], row["pls_rmse"])),
            f"{row['difference']:+.2g} ± {row['standard_error']:.2g}",
        ]
        for row in against.to_dict("records")
    ]
    errors = dict(zip(against["output"], against["rmse"], strict=True))
    painters = [partial(spectral_plots.pls_curve, own, errors[name]) for name, own in curves]
    return section(
        "Against tuned PLS",
        "In the table, PLS chose its pretreatment and factors inside each fold. The curves, one "
        "for each pretreatment, use all samples, so their lowest point flatters it a little.",
        table(["constituent", "RMSECV", "of PLS", "difference"], rows, words=["constituent"]),
        *in_pairs("PLS's RMSECV against its factors", 2.4, painters),
    )
