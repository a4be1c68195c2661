"""`train` on spectra: band processes, networks on components and PLS, against tuned PLS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlpselect._engines import spectral_line_up as line_up
from mlpselect._findings import Finding
from mlpselect._result.selection import Selection, TestRows
from mlpselect._result.spectra import rmse_difference
from mlpselect._runner.runner import OutOfTimeError
from mlpselect._selection.contest import Contest, Entry
from mlpselect._spec.candidates import UNSKEW, Network, Spec
from mlpselect._spec.options import Options, complete
from mlpselect._table.spectrum import Spectrum, spectrum_for
from mlpselect._table.table import Table
from mlpselect._train.race import enter
from mlpselect._train.result import judge_blend
from mlpselect._train.survey import choose_transforms
from mlpselect._validation.scores import Scores
from mlpselect._verdict.conclusion import conclude

# The networks switch idle components off, so the count need only be enough, and affordable.
_COMPONENTS, _ROWS_PER_COMPONENT = 20, 4
# On fewer samples a wide network has nothing to add to a process, and takes most of the time.
_SAMPLES_FOR_A_WIDE_NETWORK = 100


def with_spectrum(table: Table, options: Options) -> Table:
    """Unskewing treats each column apart, so asking for it says that they are no spectrum."""
    if options.ranges is not None or UNSKEW in (options.preprocess or ()):
        return table
    used = table.input_columns(Network(0, inputs=options.inputs))
    return replace(table, spectrum=spectrum_for(table.x, table.inputs, used, None))


def train_on_spectra(
    contest: Contest, test: TestRows | None, found: Sequence[Finding]
) -> Selection:
    spectrum = contest.table.spectrum
    assert spectrum
    findings = [*found, _recognised(contest, spectrum)]
    baseline = enter(contest, complete(line_up.TUNED_PLS, contest.options))
    contest.require_a_ranked_entry()
    parts: list[Entry] = []
    is_partial, contest.runner.may_stop = False, True
    try:
        pilot = _pretreated(contest, line_up.PILOT, spectrum.pretreatments[1])
        transform, chosen = choose_transforms(contest, pilot)
        findings += chosen
        for spec in _candidates(contest, spectrum):
            entry = enter(contest, spec._but(transform=transform))
            parts += [entry] * (entry.has_finite_score and entry not in parts)
    except OutOfTimeError:
        is_partial = True
    contest.runner.may_stop = False
    parts = [] if parts == [baseline] else parts
    judgement = judge_blend(
        contest, baseline, parts, findings, is_partial=is_partial, against=_against_pls
    )
    return conclude(contest, judgement, test, is_partial)


def _candidates(contest: Contest, spectrum: Spectrum) -> Iterator[Spec]:
    options, samples = contest.options, int(contest.table.sample_numbers.max()) + 1
    yield from (complete(spec, options) for spec in (line_up.TUNED_PLS, line_up.BANDS))
    if options.components == "none":
        return
    is_wide = samples >= _SAMPLES_FOR_A_WIDE_NETWORK
    # Components are scaled alike, which undoes most of a derivative. Two pretreatments that have
    # nothing in common give all the variety that there is.
    for steps in [spectrum.pretreatments[4], *[spectrum.pretreatments[0]] * is_wide]:
        spec = _pretreated(
            contest, line_up.WIDE_NETWORK if is_wide else line_up.SMALL_NETWORK, steps
        )
        if not isinstance(spec.components, int):
            count = min(_COMPONENTS, max(samples // _ROWS_PER_COMPONENT, 1))
            spanned = contest.training.standardised_for(spec._but(components=count)).inputs.width
            spec = spec._but(components=max(min(count, spanned), 1))
        yield spec


def _pretreated(contest: Contest, spec: Spec, steps: tuple[str, ...]) -> Spec:
    spec = complete(spec, contest.options)
    return spec._but(preprocess=steps) if spec.preprocess is None else spec


def _recognised(contest: Contest, spectrum: Spectrum) -> Finding:
    schema = contest.table.inputs
    owners = schema.owners[spectrum.columns]
    used = contest.table.input_columns(Network(0, inputs=contest.options.inputs))
    beside = [schema.names[j] for j in np.setdiff1d(used, owners)]
    return Finding(
        "spectrum_found.beside" if beside else "spectrum_found",
        count=len(spectrum),
        first=schema.names[owners[0]],
        last=schema.names[owners[-1]],
        names=beside,
    )


def _against_pls(own: Scores, pls: Scores, j: int) -> str:
    difference, error = rmse_difference(own, pls, j)
    return f". Tuned PLS gives {pls.rmse[j]:.3g}: a difference of {difference:+.2g} ± {error:.2g}."
