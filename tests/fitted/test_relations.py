"""The equations that all rows obey, which made-up rows and chosen settings both keep."""

import numpy as np
import pytest

from mlpselect._fitted.relations import find_relations


def table(seed, rows=40):
    a, b, c = np.random.default_rng(seed).uniform(1, 3, (3, rows))
    level = np.arange(rows) % 3
    return np.column_stack([a, b, c, level, a * b, 9 * a * b + c + 2 * (level == 1)])


IS_CATEGORY = np.arange(6) == 3


def test_solving_them_in_order_restores_the_derived_columns_of_new_rows():
    relations, new = find_relations(table(0), IS_CATEGORY), table(1)
    assert [each.column for each in relations] == [4, 5]
    solved = np.where(np.arange(6) < 4, new, 0)
    for each in relations:
        solved[:, each.column] = each.solved(solved, np.zeros(len(new)))
    np.testing.assert_allclose(solved, new)


def test_a_mixture_has_its_exact_total_however_the_rows_were_rounded():
    parts = (100 * np.random.default_rng(0).dirichlet([1, 1, 1], 20)).round(1)
    assert [each.total for each in find_relations(parts, np.zeros(3, bool))] == [100]


@pytest.mark.parametrize("rows", [1, 3, 8, 40])
def test_independent_columns_have_none(rows):
    assert find_relations(table(0, rows)[:, :4], IS_CATEGORY[:4]) == []
