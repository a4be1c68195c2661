"""The result leads with the answer."""

import html
import re

import numpy as np
import pytest

import mlpselect as ms
from made_up import straight
from mlpselect._text import significant
from trained import result


def places(text, *phrases):
    return [" ".join(text.split()).index(phrase) for phrase in phrases]


def views(selection, folder):
    selection.write_report(folder / "r.html")
    page = (folder / "r.html").read_text("utf-8").partition("<body>")[2]
    pages = (
        html.unescape(re.sub("<[^>]*>", " ", each)) for each in (page, selection._repr_html_())
    )
    return f"{selection}\n{selection.details()}", *pages


@pytest.mark.slow
def test_errors_come_first_then_coverage_then_notes_and_then_the_candidates(tmp_path):
    answer = "u: expect errors", "v: expect errors", "intervals held", "replicates"
    orders = (*answer, "gap to"), (*answer, "gap to"), answer  # a notebook shows the answer alone
    for text, phrases in zip(views(result("gaps"), tmp_path), orders, strict=True):
        assert places(text, *phrases) == sorted(places(text, *phrases))
        assert not re.search(r"\b(nan|None)\b", text.partition("To repeat this run")[0])


@pytest.mark.parametrize("name", ["limited", "skewed", "gaps"])
def test_the_stated_errors_are_those_of_the_held_out_predictions(name):
    found = result(name)
    lines, frame = found.headline.splitlines(), found.held_out
    d = len(lines)
    for j, output in enumerate(found.output_names):
        squares = (frame.iloc[:, j] - frame.iloc[:, d + j]) ** 2
        own = np.sqrt(np.average(squares.dropna(), weights=frame.iloc[:, -1][squares.notna()]))
        assert lines[j].startswith(f"{output}: expect errors of about {significant(own)} ")
        assert lines[j].endswith(f"a linear model gives {significant(found.baseline.rmse[j])}.")


def test_steps_that_all_parts_share_do_not_widen_the_table():
    found = result("skewed")
    assert {"transform_chosen", "inputs_unskewed"} <= {each.code for each in found.warnings}
    labels = [each.label for each in found.candidates]
    assert not [label for label in labels if re.search("log|unskew", label)]
    assert len(set(labels)) == len(labels)


def test_select_points_to_train():
    assert "use train" in ms.select(*straight(), [0]).verdict
