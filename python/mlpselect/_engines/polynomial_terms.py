"""Which monomials a polynomial has."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._limits import MAX_TERMS


def terms_for(z: Floats, owners: Indices, degree: int) -> Indices:
    """Terms x degree, the lowest degree first: each lists its factors from 1, and then zeros.

    On k distinct values the k-th power is a mix of lower ones, so it is left out. So is a product
    of two columns with one owner, which are levels of one category.
    """
    highest = [len(np.unique(column)) - 1 for column in z.T]

    def longer(term: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        if not term:
            yield from ((j,) for j in range(len(highest)))
            return
        last = term[-1]
        if term.count(last) < highest[last]:
            yield (*term, last)
        yield from ((*term, j) for j in range(last + 1, len(highest)) if owners[j] != owners[last])

    terms: list[tuple[int, ...]] = [()]
    for term in terms:  # it grows as it is read
        if len(term) < degree:
            terms += longer(term)
        if len(terms) > MAX_TERMS + 1:
            raise InputError(
                f"a polynomial of degree {degree} in {len(highest):,} inputs has more than the "
                f"limit of {MAX_TERMS:,} terms. Give a lower degree, fewer inputs, or components."
            )
    listed = np.zeros((len(terms) - 1, degree), dtype=np.intp)
    for row, term in zip(listed, terms[1:], strict=True):
        row[: len(term)] = np.add(term, 1)
    return listed


def term_sizes(z: Floats, row_weights: Floats, terms: Indices) -> Floats:
    """The deviation that each term would have if the inputs were independent.

    Its own can be 0, where a design never varies two inputs together. An even power of an input
    near two levels hardly varies either, yet does between them: hence a floor by its magnitude.
    """
    moments = np.ones((2 * terms.shape[1] + 1, z.shape[1] + 1))
    for power in range(1, len(moments)):
        moments[power, 1:] = np.average(z**power, axis=0, weights=row_weights)
    powers = (terms[:, :, None] == terms[:, None, :]).sum(axis=2)
    # A factor of power k is listed k times.
    mean = np.prod(np.abs(moments[powers, terms]) ** (1 / powers), axis=1)
    mean_square = np.prod(moments[2 * powers, terms] ** (1 / powers), axis=1)
    return np.asarray(np.sqrt(np.maximum(mean_square - mean**2, mean_square / 4)))
