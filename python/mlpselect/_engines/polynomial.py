"""Polynomials in the standardised inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mlpselect import _limits as limits
from mlpselect._arrays import Indices
from mlpselect._engines.base import Engine, Family, Fitted, Request, Size
from mlpselect._engines.polynomial_fitting import fit_across_gaps, fit_polynomial
from mlpselect._engines.polynomial_terms import terms_for
from mlpselect._predictors.law import Law
from mlpselect._predictors.mixture import Mixture
from mlpselect._predictors.polynomial import PolynomialMember, Spread
from mlpselect._runner.runner import Runner
from mlpselect._spec.regressions import Polynomial
from mlpselect._storage.container import Entry
from mlpselect._table.maps import InputMap
from mlpselect._validation.training import TrainingSet


class MonomialEngine(Engine):
    """What the engines whose member is a sum of monomials share."""

    member_type: type[PolynomialMember]

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> list[Fitted]:
        return runner.run_here(lambda r: Fitted.of(r, self._predictor(r)), requests, label)

    def read_member(self, entry: Entry, inputs: InputMap, outputs: int) -> PolynomialMember:
        terms = _read_terms(entry["terms"], inputs.width)
        spreads = tuple(
            _read_spread(each, len(terms), outputs) for each in entry["spreads"].items(1, outputs)
        )
        covered = sorted(j for spread in spreads for j in spread.outputs)
        entry["spreads"].require(covered == list(range(outputs)), "of each output once")
        return self.member_type(
            inputs=inputs,
            terms=terms,
            term_means=entry["term_means"].array(len(terms)),
            output_means=entry["output_means"].array(outputs),
            coefficients=entry["coefficients"].array(len(terms), outputs),
            covariance=entry["covariance"].covariance(outputs),
            n_rows=entry["n_rows"].number(above=0, finite=True),
            spreads=spreads,
        )

    def _predictor(self, request: Request) -> Mixture:
        member, freedom = self._member_and_freedom(request)
        law = Law(math.inf, freedom, 1.0, adds_uncertainty=True, reach=math.inf)
        return Mixture(request.data.outputs, law, (member,), np.ones(1))

    def _member_and_freedom(self, request: Request) -> tuple[PolynomialMember, float]:
        raise NotImplementedError


class PolynomialEngine(MonomialEngine):
    spec_type = Polynomial
    member_type = PolynomialMember

    def size(self, spec: Polynomial, training: TrainingSet) -> Size:
        outputs = len(training.table.free_outputs)
        return Size(Family.POLYNOMIAL, (len(_terms(spec, training)) + 1) * outputs)

    def _member_and_freedom(self, request: Request) -> tuple[PolynomialMember, float]:
        assert isinstance(request.spec, Polynomial)
        rows, terms = request.data.rows, _terms(request.spec, request.training)
        fit = fit_across_gaps if np.isnan(rows.y).any() else fit_polynomial
        return fit(request.data.inputs, rows.x, rows.y, rows.weights, terms)


def _terms(spec: Polynomial, training: TrainingSet) -> Indices:
    data = training.standardised_for(spec)
    if data.inputs.directions is None:
        owners = training.table.inputs.owners[data.inputs.columns]
    else:
        owners = np.arange(data.inputs.width)
    return terms_for(data.rows.x, owners, spec.degree)


def _read_terms(entry: Entry, inputs: int) -> Indices:
    terms = [
        [factor.whole(0, inputs) for factor in term.items(1, limits.MAX_DEGREE)]
        for term in entry.items(min(inputs, 1), limits.MAX_TERMS)
    ]
    entry.require(len(set(map(len, terms))) <= 1, "lists of one length")
    return np.array(terms or np.empty((0, 1)), dtype=np.intp)


def _read_spread(entry: Entry, terms: int, outputs: int) -> Spread:
    own = entry["outputs"].positions(outputs, least=1)
    directions = entry["directions"].array(terms, range(terms + 1))
    return Spread(
        outputs=own,
        term_scales=entry["term_scales"].array(terms, positive=True),
        directions=directions,
        along=entry["along"].array(len(own), directions.shape[1]),
        across=entry["across"].array(len(own)),
        term_offsets=None if entry["term_offsets"].is_null else entry["term_offsets"].array(terms),
        row_share=entry["row_share"].number(above=0, finite=True),
    )


ENGINE = PolynomialEngine()
