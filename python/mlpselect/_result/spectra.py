"""A calibration's spectra, the bands that it rests on, and its standing against PLS."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices
from mlpselect._core import native
from mlpselect._errors import InputError
from mlpselect._fitted.trained import Trained
from mlpselect._models import kind_of
from mlpselect._models.pls import PLS, views_for
from mlpselect._models.training import TrainingSet, spectrum_read_by
from mlpselect._result.screen import Listed, screen
from mlpselect._runner.driver import threads_of
from mlpselect._spec import Network
from mlpselect._table.maps import apply_steps
from mlpselect._table.spectrum import Spectrum
from mlpselect._validation.scores import unpredicted_outputs

if TYPE_CHECKING:
    import pandas

    from mlpselect._result.candidate import Candidate
    from mlpselect._result.selection import Selection


def is_calibration(selection: Selection) -> bool:
    """Whether `train` made the selection from spectra."""
    return selection.baseline is not None and selection._table.spectrum is not None


def spectrum_of(selection: Selection) -> Spectrum | None:
    table = selection._table
    if table.spectrum is None and (selection.baseline or selection.options.ranges):
        return None  # it was looked for
    return spectrum_read_by(table, Network(0, inputs=selection.model._trained.used_inputs))


def required_spectrum(selection: Selection) -> Spectrum:
    if spectrum := spectrum_of(selection):
        return spectrum
    raise InputError(
        "no spectrum was found among the inputs. If they are one, give ranges='all' (--ranges all)."
    )


def channel_positions(selection: Selection) -> pandas.Series[float] | None:
    import pandas

    if (spectrum := spectrum_of(selection)) is None:
        return None
    return pandas.Series(spectrum.positions, channel_names(selection, spectrum), name="position")


def channel_names(selection: Selection, spectrum: Spectrum) -> list[str]:
    schema = selection._table.inputs
    return [schema.names[j] for j in schema.owners[spectrum.columns]]


def pretreated_frame(selection: Selection, preprocess: Any) -> pandas.DataFrame:
    import pandas

    table, spectrum = selection._table, required_spectrum(selection)
    steps = leading_steps(selection.model._trained) if preprocess is None else preprocess
    steps = Network(0, preprocess=steps)._spectral_steps
    x, placed = table.x[:, spectrum.columns], spectrum.placed(steps)
    values = apply_steps(x, placed)
    frame = pandas.DataFrame(values, table.source_rows, channel_names(selection, spectrum))
    frame.attrs["preprocess"] = _in_words(steps)
    return frame.loc[:, spectrum.kept].rename_axis("row")


def leading_steps(trained: Trained) -> tuple[str, ...]:
    """The pretreatment with the most weight in the model. A filter that gaps split counts once."""
    weights: dict[tuple[str, ...], float] = {}
    for part, own in trained.predictor.weighted_parts:
        for member, share in zip(part.members, part.shares, strict=True):
            words: list[str] = []
            for word, _, span in (step.partition("@") for step in member.inputs.steps):
                if not span or span.startswith("0:"):
                    words.append(word)
                else:
                    words[-1] = max(words[-1], word, key=_window)
            weights[tuple(words)] = weights.get(tuple(words), 0) + share * own.sum()
    return max(weights, key=lambda steps: weights[steps])


def _window(word: str) -> int:
    return int(word.split(":")[1])


def against_pls_frame(selection: Selection) -> pandas.DataFrame:
    import pandas

    own, pls = selection._model_scores, _pls_candidate(selection)._fresh
    assert pls
    frame = pandas.DataFrame(
        [
            (name, own.rmse[j], pls.rmse[j], *own.rmse_difference(pls, j))
            for j, name in enumerate(selection.output_names)
        ],
        columns=["output", "rmse", "pls_rmse", "difference", "standard_error"],
    )
    curve = pls_curve_frame(selection)
    return frame.merge(curve.loc[curve["chosen"], ["output", "preprocess", "factors"]], how="left")


def pls_curve_frame(selection: Selection) -> pandas.DataFrame:
    import pandas

    table, options, frames = selection._table, selection.options, []
    training, spec = TrainingSet(table), _pls_candidate(selection).network
    assert isinstance(spec, PLS)
    data, views = training.standardised_for(spec), views_for(spec, table)
    settings = kind_of(spec, options).settings(spec, data, options, False) | {"curves": True}
    job = {
        "task": "fit",
        "kind": "pls",
        "view": data.view,
        "settings": settings,
        "seed": options.seed,
    }
    (result,) = native().compare([training.dataset.in_the_core], [job], threads_of(options), None)
    outputs, tunings, standardised = (
        data.outputs,
        result["details"],
        np.nan_to_num(data.outputs(table.y)),
    )
    for k, (j, each) in enumerate(zip(outputs.free, tunings, strict=True)):
        y, weights = table.y[each["rows"], j], table.weights[each["rows"]]
        for v, steps in enumerate(views):
            factors, unit = np.arange(len(each["errors"][v])) + 1, np.eye(len(tunings))[k]
            held_out = standardised[each["rows"]] + each["errors"][v][:, :, None] * unit
            errors = (np.array([outputs.to_data(z)[:, j] for z in held_out]) - y) / outputs.scale[k]
            columns = {
                "output": table.outputs.names[j],
                "preprocess": _in_words(steps),
                "factors": factors,
                "rmsecv": outputs.scale[k] * np.sqrt(errors**2 @ weights / weights.sum()),
                "chosen": (factors == each["factors"]) & (v == each["view"]),
            }
            frames.append(pandas.DataFrame(columns))
    return pandas.concat(frames, ignore_index=True)


def _pls_candidate(selection: Selection) -> Candidate:
    for each in [selection.baseline, *selection.candidates]:
        if each and isinstance(each.network, PLS) and each.network.tuned and each._fresh:
            return each
    raise InputError(
        "this result holds no tuned PLS. Use train on spectra, or give select PLS(tuned=True)."
    )


def _in_words(steps: tuple[str, ...]) -> str:
    return "+".join(steps) or "none"


_MOST_ROWS = 200


def bands_frame(selection: Selection, count: Any) -> pandas.DataFrame:
    spectrum = required_spectrum(selection)
    count = checks.whole_number(1, checks.MAX_BANDS)("count", count)
    return band_effects(selection.model._trained, selection._table.x, spectrum, count)


def band_effects(trained: Trained, x: Floats, spectrum: Spectrum, count: int) -> pandas.DataFrame:
    """Each band's effect on each output: the deviation of its summed channels times slopes."""
    import pandas

    bands, x = spectrum.bands(count), x[:: 1 + (len(x) - 1) // _MOST_ROWS]
    outputs, schema = trained.predictor.outputs, trained.inputs
    names = [schema.names[j] for j in schema.owners[spectrum.columns]]
    slopes = outputs.matrix.T @ trained.predictor.slopes(x)[:, :, spectrum.columns]
    slopes *= np.exp(-outputs.transform.log_slope(trained.predictor.predict(x)))[:, :, None]
    terms = slopes * _without_scatter(x[:, spectrum.columns])[:, None]
    rows = [
        (name, names[a], names[b], *spectrum.positions[[a, b]], own[:, a : b + 1].sum(axis=1).std())
        for name, own in zip(trained.outputs.names, terms.swapaxes(0, 1), strict=True)
        for a, b in (np.flatnonzero(bands == band)[[0, -1]] for band in range(bands.max() + 1))
    ]
    frame = pandas.DataFrame(rows, columns=["output", "first", "last", "start", "end", "effect"])
    totals = frame.groupby("output")["effect"].transform("sum")
    return frame.assign(share=(frame["effect"] / totals).fillna(0))


def _without_scatter(spectra: Floats) -> Floats:
    """The spectra less a quadratic baseline and a multiple of their mean, as in extended MSC.

    Those move every channel, and the model takes them out again: left in, they would give each band
    a large effect that another one cancels.
    """
    mean = spectra.mean(axis=0)
    curves = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(mean)), 2)
    basis = np.linalg.qr(np.column_stack([curves, mean]))[0]
    return np.asarray(spectra - spectra @ basis @ basis.T)


class Spectra(NamedTuple):
    x: Floats  # encoded, with no gaps
    y: Floats
    positions: Indices  # in the caller's table
    names: Sequence[str] | None
    distance: Floats


class Calibration(NamedTuple):
    trained: Trained
    spectrum: Spectrum
    own: Spectra
    test: Spectra | None
    listed: Sequence[Listed]


def calibration_of(selection: Selection) -> Calibration | None:
    """The model with its training, test and screened spectra, or None without a spectrum."""
    table, test, trained = selection._table, selection._test, selection.model._trained
    if table.spectrum is None:
        return None
    own = Spectra(
        table.x, table.y, table.source_rows, table.sample_names, trained.distance(table.x)
    )
    tested = (
        None
        if test is None
        else Spectra(
            trained.predictor.filled(test.x),
            test.y,
            np.arange(len(test.y)) if test.source_rows is None else test.source_rows,
            test.sample_names,
            trained.distance(test.x),
        )
    )
    listed = screen(selection._model_scores, table.spectrum)
    return Calibration(trained, table.spectrum, own, tested, listed)


def outputs_without_signal(selection: Selection) -> list[str]:
    return unpredicted_outputs(selection._model_scores)
