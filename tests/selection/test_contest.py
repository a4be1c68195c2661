"""Candidates of several kinds in one table."""

import ast
from pathlib import Path

import numpy as np
import pytest

import mlpselect as ms
from made_up import curved
from mlpselect._models import KINDS

pytestmark = pytest.mark.usefixtures("quiet")


def test_both_priors_share_folds_and_keep_the_figures_that_they_have_alone():
    X, Y = curved(60)
    networks, folds = [ms.Network(2), ms.Network(3, prior="evidence")], {"folds": 5, "repeats": 1}
    both = ms.select(X, Y, networks, **folds)
    assert [each.label for each in both.candidates] == ["2 units, conjugate", "3 units, evidence"]
    for network, each in zip(networks, both.candidates, strict=True):
        alone = ms.select(X, Y, [network], **folds).recommended
        assert (each.u, each.fresh_u) == (alone.u, alone.fresh_u)
        assert each.model.options.prior == alone.model.options.prior
        assert each.gap == each.fresh_gap
    first, second = both.candidates
    assert both.compare(first, second).difference == first.fresh_u - second.fresh_u
    assert (first.log_evidence, second.aic) == (None, None)
    assert both.options.starts is None  # the two differ


def test_a_prior_named_by_every_network_is_the_option():
    X, Y = curved(40)
    named = ms.select(X, Y, [ms.Network(k, prior="evidence") for k in (0, 2)])
    by_option = ms.select(X, Y, [0, 2], prior="evidence")
    assert named.verdict == by_option.verdict
    np.testing.assert_array_equal(named.model.interval(X), by_option.model.interval(X))


def test_a_mixed_table_decides_on_fresh_folds_even_without_confirm():
    candidates = [0, ms.Network(1, prior="evidence")]
    selection = ms.select(*curved(40), candidates, confirm=False, repeats=1)
    assert all(each.fresh_u is not None for each in selection.candidates)


@pytest.mark.parametrize(
    ("unfit", "reason"),
    [
        (ms.Network(1, transform="log"), "needs positive outputs"),
        (ms.Network(1, components=9), "more than the 3"),
        (ms.Network((500, 500)), "the limit is 10,000"),
    ],
)
def test_a_candidate_that_cannot_be_fitted_is_set_aside_with_its_reason(unfit, reason):
    X, Y = curved(40)
    selection = ms.select(X, Y, [0, unfit])
    aside = selection.candidates[1]
    assert (aside.flags, aside.u, aside.model) == (("not_fitted",), None, None)
    assert reason in aside.flags[0].message
    assert any(each.code == "not_fitted" and reason in each for each in selection.warnings)
    assert selection.recommended.u == ms.select(X, Y, [0]).recommended.u
    assert selection.outcome == "no_rival"
    assert "not_fitted" in repr(selection)
    with pytest.raises(ms.InputError, match=reason):
        ms.select(X, Y, [unfit])


def compared_words(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare | ast.Subscript | ast.Dict | ast.MatchValue):
            for part in ast.iter_child_nodes(node):
                items = getattr(part, "elts", [part])
                yield from (each.value for each in items if isinstance(each, ast.Constant))


def test_no_kind_is_told_by_its_name_outside_the_models():
    assert "evidence" in compared_words('if prior in ("evidence", "other"): pass')
    names = set(KINDS) - {"pls", "blend"}  # also a kind of components, and of stored record
    found = {
        path.name: sorted(names.intersection(compared_words(path.read_text("utf-8"))))
        for path in Path(ms.__file__).parent.rglob("*.py")
        if not {"_models", "migrations"} & set(path.parts)
    }
    assert {name: words for name, words in found.items() if words} == {}
