"""Predictions, intervals, regions and draws for new rows, in the data's units."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Bools, Floats, frozen
from mlpselect._checks import MAX_MAGNITUDE
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._fitted.trained import NEW_LEVEL, Trained
from mlpselect._models.predictor import distance_as_if_complete
from mlpselect._pickles import recorded
from mlpselect._table.cells import Cells, as_days, declared_codes, read_cells, without_codes
from mlpselect._table.labels import aligned, scan_of
from mlpselect._table.schema import find_columns, read_measured, unseen_findings
from mlpselect._table.values import coded_cells, holds

if TYPE_CHECKING:
    import pandas as pd

    from mlpselect._fitted.domain import DistanceParts


# New rows go through a model in blocks, so that memory does not grow with them.
# In doubles, for each of a few arrays: enough to keep the core's threads busy.
_CELLS_OF_A_BLOCK = 2**19
_INSTEAD_OF_A_MATRIX = "Use std or interval for each output, or sample for joint draws."


@dataclass(frozen=True)
class _Unread:
    """The caller's table, which is encoded one block at a time."""

    trained: Trained
    cells: Cells
    given: Any

    def __len__(self) -> int:
        return self.cells.n_rows

    def __getitem__(self, rows: slice) -> Floats:
        if type(self.given) is np.ndarray and _is_encoded(self.trained, block := self.given[rows]):
            return block
        columns = [column[rows] for column in self.cells.columns]
        part = replace(self.cells, columns=columns, n_rows=len(columns[0]), index=None)
        try:
            return self.trained.read_inputs(part)
        except InputError:
            # Only the whole table can say where the fault is, and how often it occurs.
            return self.trained.read_inputs(self.cells)[rows]


NewRows = Floats | _Unread


def new_rows(trained: Trained, X: Any) -> NewRows:
    """As `Trained.read_inputs`, but without a copy of a large table."""
    # A large array is checked block by block, while it is in the cache.
    if type(X) is np.ndarray and X.size <= _CELLS_OF_A_BLOCK and _is_encoded(trained, X):
        return X
    cells = read_cells(X, "X")
    if cells.n_rows * len(trained.inputs.owners) > _CELLS_OF_A_BLOCK:
        return _Unread(trained, cells, X)
    return trained.read_inputs(cells)


def _is_encoded(trained: Trained, X: Floats) -> bool:
    return bool(
        X.dtype == np.float64
        and X.shape[1:] == (len(trained.inputs.names),) == (len(trained.used_inputs),)
        and trained.inputs.is_plain
        and X.size > 0
        and X.min() >= -MAX_MAGNITUDE
        and X.max() <= MAX_MAGNITUDE
    )


def in_blocks(
    trained: Trained, function: Callable[..., Sequence[Floats]], *tables: NewRows, width: int = 0
) -> Sequence[Floats]:
    """`function(*tables)`, whose arrays each have a row for each row of the tables.

    `width` is what it holds for a row, beyond the inputs and the outputs' covariance.
    """

    def of(rows: slice) -> Sequence[Floats]:
        return function(*[np.ascontiguousarray(table[rows]) for table in tables])

    outputs = len(trained.outputs.names)
    across = len(trained.predictor.outputs.free) if trained.is_reduced else outputs
    per_row = len(trained.inputs.owners) + 4 * across**2 + outputs + width
    n_rows, step = len(tables[0]), _CELLS_OF_A_BLOCK // per_row + 1
    results = of(slice(step))
    if n_rows > step:
        firsts, results = results, [np.empty((n_rows, *each.shape[1:])) for each in results]
        for first in range(0, n_rows, step):
            rows = slice(first, first + step)
            for result, part in zip(results, of(rows) if first else firsts, strict=True):
                result[rows] = part
    return results


def _one_array(
    trained: Trained, function: Callable[..., Floats], *tables: NewRows, width: int = 0
) -> Floats:
    return in_blocks(trained, lambda *blocks: (function(*blocks),), *tables, width=width)[0]


def predictions(trained: Trained, x: NewRows) -> Floats:
    return _one_array(trained, trained.predictor.predict, x)


def log_densities(trained: Trained, x: NewRows, y: Floats) -> Floats:
    return _one_array(trained, trained.predictor.log_density, x, y)


def jacobians(trained: Trained, x: NewRows) -> Floats:
    return _one_array(
        trained,
        trained.jacobian,
        x,
        width=trained.predictor.outputs.matrix.size
        + len(trained.outputs.names) * len(trained.inputs.owners),
    )


def distances(trained: Trained, x: NewRows) -> Floats:
    return _one_array(trained, trained.distance, x, width=trained.domain.get().width)


def distance_parts(trained: Trained, x: NewRows) -> DistanceParts:
    def of(block: Floats) -> list[Floats]:
        parts = trained.distance_parts(block)
        return [parts.t2, parts.q, *parts.ratios.values()]

    t2, q, *ratios = in_blocks(trained, of, x, width=trained.domain.get().width)
    first = trained.distance_parts(np.ascontiguousarray(x[:1]))
    return replace(first, ratios=dict(zip(first.ratios, ratios, strict=True)), t2=t2, q=q)


@recorded
@dataclass(frozen=True, eq=False)
class Region:
    """For each row, an ellipsoid that holds all the outputs at once with probability `level`.

    It is ``(y - centre)' inverse(covariance) (y - centre) <= radius**2``. Under an output
    transform, y, `centre` and `covariance` are those of the transformed outputs.

    Attributes
    ----------
    centre : ndarray, shape (rows, outputs)
    covariance : ndarray, shape (rows, outputs, outputs)
    radius, level : float
    """

    centre: Floats
    covariance: Floats
    radius: float
    level: float
    _trained: Trained = field(repr=False)

    def contains(self, Y: Any) -> Bools:
        """Whether each row of Y, in the data's units, lies in that row's region."""
        outputs = self._trained.predictor.outputs
        y, free = read_outputs(self._trained, Y, len(self.centre)), outputs.free
        errors = (outputs.transform.forward(y) - self.centre)[:, free]
        distance = distance_as_if_complete(errors, self.covariance[:, free][:, :, free])
        return np.asarray((distance <= self.radius**2) & np.isfinite(outputs.log_slope(y)))


def read_outputs(trained: Trained, Y: Any, n_rows: int, what: str = "Y") -> Floats:
    y = read_measured(trained.outputs, Y, what, trained.predictor.outputs.free)
    if trained.is_reduced and np.isnan(y).any():
        trained.refuse_if_reduced(f"{what} with missing values", "Leave those rows out.")
    if len(y) != n_rows:
        raise InputError(f"{what} has {len(y)} rows but the inputs have {n_rows}; they must match.")
    return y


def interval(
    trained: Trained, x: NewRows, level: float, *, noise: bool = True
) -> tuple[Floats, Floats]:
    lower, upper = in_blocks(trained, bounds_at(trained, level, noise), x)
    return finite(lower), finite(upper)


def quantile(trained: Trained, x: NewRows, q: float, *, noise: bool = True) -> Floats:
    outputs, calibration = trained.predictor.outputs, trained.calibration.get()
    gaussian = calibration.coverage.widening * NormalDist().inv_cdf(q)
    function = _off_centre(trained, [calibration.quantiles(q) if noise else gaussian], noise)
    values = finite(in_blocks(trained, function, x)[0])
    if noise and outputs.mean and outputs.limits is not None and outputs.mean.softness.any():
        # Of two values, the mean says all.
        own = outputs.mean.softness > 0
        (low, high), means = outputs.limits[:, own], predictions(trained, x)[:, own]
        values[:, own] = np.where((high - means) / (high - low) < q, high, low)
    return values


def bounds_at(trained: Trained, level: float, noise: bool) -> Callable[[Floats], list[Floats]]:
    """For one block of rows. The bounds may have overflowed."""
    calibration = trained.calibration.get()
    # Held-out errors show the tails of the noise, which are not those of the function.
    gaussian = calibration.coverage.widening * NormalDist().inv_cdf((1 + level) / 2)
    multiples = calibration.multiples(level) if noise else gaussian
    return _off_centre(trained, [-multiples, multiples], noise)


def _off_centre(
    trained: Trained, multiples: list[Floats], noise: bool
) -> Callable[[Floats], list[Floats]]:
    """For a block of rows: the values that lie so many deviations from the centre."""
    outputs = trained.predictor.outputs

    def values(x: Floats) -> list[Floats]:
        with _overflow_allowed():
            mean, covariance = _centre_and_covariance(trained, x, noise)
            centre, deviations = (
                outputs.to_transformed(mean),
                outputs.deviations(covariance, noise=noise),
            )
            ends = [centre + each * deviations for each in multiples]
            if not noise:  # the function is the mean
                return [outputs.mean_and_clipped(end)[1] for end in ends]
            return [outputs.within_limits(outputs.transform.inverse(end)) for end in ends]

    return values


def region(trained: Trained, x: NewRows, level: float, *, noise: bool = True) -> Region:
    trained.refuse_if_reduced("region", _INSTEAD_OF_A_MATRIX)
    parts = in_blocks(trained, partial(_ellipsoids, trained, noise), x)
    centre, covariance = (frozen(finite(each)) for each in parts)
    return Region(centre, covariance, trained.calibration.get().radius(level), level, trained)


def covariance_among(trained: Trained, x: Floats, columns: list[int]) -> Floats:
    """Of some of the transformed outputs, for one block of rows."""
    outputs = trained.predictor.outputs
    if outputs.rest is None:
        return region(trained, x, 0.5).covariance[:, columns][..., columns]
    widening = trained.calibration.get().coverage.widening[columns]
    variances = np.einsum("kii->ki", _centre_and_covariance(trained, x, noise=True)[1])
    matrix, rest = outputs.matrix[:, columns] * widening, outputs.rest[columns] * widening
    return np.asarray(matrix.T * variances[:, None] @ matrix + np.diag(rest**2))


def covariance(trained: Trained, x: NewRows, *, noise: bool = True) -> Floats:
    trained.refuse_if_reduced("covariance", _INSTEAD_OF_A_MATRIX)

    def of(block: Floats) -> list[Floats]:
        return [_in_the_datas_units(trained, noise, block)]

    return finite(in_blocks(trained, of, x)[0])


def deviations(trained: Trained, x: NewRows, *, noise: bool = True) -> Floats:
    def of(block: Floats) -> list[Floats]:
        if trained.is_reduced:
            covariance = _centre_and_covariance(trained, block, noise)[1]
            own = trained.predictor.outputs.deviations(covariance, noise=noise)
            return [own * trained.calibration.get().coverage.widening]
        return [np.sqrt(np.einsum("kii->ki", _in_the_datas_units(trained, noise, block)))]

    return finite(in_blocks(trained, of, x)[0])


def _ellipsoids(trained: Trained, noise: bool, x: Floats) -> tuple[Floats, Floats]:
    outputs = trained.predictor.outputs
    with _overflow_allowed():
        mean, covariance = _centre_and_covariance(trained, x, noise)
        matrix = trained.widening[:, None] * outputs.matrix
        centre, covariance = outputs.to_transformed(mean), matrix.T @ covariance @ matrix
    if outputs.limits is not None:
        centre = outputs.transform.forward(outputs.to_data(mean))
    return centre, covariance


def _in_the_datas_units(trained: Trained, noise: bool, x: Floats) -> Floats:
    """Covariances. An output transform is undone to first order, at the prediction."""
    transform = trained.predictor.outputs.transform
    centre, covariance = _ellipsoids(trained, noise, x)
    with _overflow_allowed():
        stretch = np.exp(-transform.log_slope(transform.inverse(centre)))
        return np.asarray(covariance * stretch[:, :, None] * stretch[:, None, :])


def draws(trained: Trained, x: Floats, count: int, seed: int, *, noise: bool = True) -> Floats:
    generator = np.random.default_rng([seed, 4])
    values = trained.predictor.draws(x, generator, count, noise=noise)
    centre, outputs = trained.predictor.centre(x), trained.predictor.outputs
    if trained.is_reduced:  # whose components' errors count as unrelated
        signs = generator.choice([-1.0, 1.0], (count, 1, centre.shape[1]))
        values = centre + (values - centre) * signs
    back = outputs.to_data if noise else outputs.to_mean
    # In place and in blocks, since the draws may fill much of the memory.
    shape = (count, len(x), len(trained.outputs.names))
    result = values if values.shape == shape else np.empty(shape)
    step = _CELLS_OF_A_BLOCK // max(shape[1] * shape[2], 1) + 1
    with _overflow_allowed():
        for own in (slice(first, first + step) for first in range(0, count, step)):
            if outputs.rest is None:
                result[own] = back(centre + (values[own] - centre) * trained.widening)
                continue
            offsets = (values[own] - centre) @ outputs.matrix
            offsets += outputs.rest * generator.standard_normal(offsets.shape) if noise else 0
            offsets *= trained.calibration.get().coverage.widening
            result[own] = outputs.within_limits(outputs.unlimited(centre) + offsets)
    finite(result.swapaxes(0, 1))
    return result


def _centre_and_covariance(trained: Trained, x: Floats, noise: bool) -> tuple[Floats, Floats]:
    """Standardised, and not yet calibrated."""
    forecast = trained.predictor.forecast(x)
    return forecast.mean, forecast.covariance(noise=noise)


def _overflow_allowed() -> np.errstate:
    return np.errstate(over="ignore", invalid="ignore")


def finite(by_row: Floats) -> Floats:
    # The extremes tell without an array of the same size.
    if not np.isfinite([by_row.min(initial=0), by_row.max(initial=0)]).all():
        overflowed = ~np.isfinite(by_row).reshape(len(by_row), -1).all(axis=1)
        raise InputError(
            f"row {overflowed.argmax() + 1} of X lies so far from the training rows that its error "
            "bars overflow. Check its values and their units."
        )
    return by_row


_LEAST_CODE, _MOST_ROWS_JUDGED = 9, 64


@dataclass(frozen=True, eq=False)
class Reading:
    x: NewRows
    is_blank: Bools | None = None  # rows that hold a code, and so get no answer
    is_new: Bools | None = None  # rows that hold a level which training did not have
    findings: list[Finding] = field(default_factory=list)

    def blanked(self, by_row: Floats) -> Floats:
        if self.is_blank is not None:
            by_row[self.is_blank] = np.nan
        return by_row

    def marked(self, distances: Floats) -> Floats:
        """A category of one level has no column, in which a new level could show."""
        if self.is_new is not None:
            distances[self.is_new] = np.maximum(distances[self.is_new], NEW_LEVEL)
        return distances


def read_new(trained: Trained, X: Any) -> Reading:
    """A declared code is a gap if the model takes gaps. Any other code blanks its row."""
    if type(X) is np.ndarray and not _may_hold_more(trained, X):
        return Reading(new_rows(trained, X))
    cells, schema, used = read_cells(X, "X"), trained.inputs, trained.used_inputs
    codes = declared_codes(trained.options.missing, cells)
    if codes and trained.predictor.input_law:
        X = cells = without_codes(cells, codes)
    findings = [*unseen_findings(schema, cells, used)]
    is_new = np.any([each.values["rows"] for each in findings], axis=0) if findings else None
    coded = _coded(trained, cells, codes)
    is_blank = np.any(list(coded.values()), axis=0) if coded else None
    if is_blank is not None:
        rows = [cells.row_label(row) for row in np.flatnonzero(is_blank).tolist()]
        findings.append(Finding("coded_rows", names=list(coded), rows=rows))
    x = new_rows(trained, X if type(X) is np.ndarray else cells)
    return Reading(x, is_blank, is_new, findings)


def _may_hold_more(trained: Trained, X: Any) -> bool:
    """Whether an array could hold anything but plain numbers."""
    if X.dtype.kind != "f" or not trained.inputs.is_plain or trained.options.missing:
        return True
    if trained.span is None or not X.size or max(X.max(), -X.min()) < _LEAST_CODE:
        return False
    low, high = trained.plausible
    return X.shape[1:] != low.shape or not ((X.min(axis=0) >= low) & (X.max(axis=0) <= high)).all()


def _coded(trained: Trained, cells: Cells, codes: Any) -> dict[str, Bools]:
    """For each input that holds a code, the rows in which it does."""
    schema, used, found = trained.inputs, trained.used_inputs, {}
    if trained.span is None and not codes:
        return {}
    sources, places = schema.match(cells, used), np.searchsorted(schema.owners, used)
    doubtful = list(range(len(used)))
    # A spectrum's many columns are looked at together.
    is_wide = not codes and cells.n_rows < len(used) * _MOST_ROWS_JUDGED and not any(schema.levels)
    if is_wide and (values := cells.plain_numbers(sources)) is not None:
        low, high = trained.plausible[:, places]
        doubtful = np.flatnonzero(((values < low) | (values > high)).any(axis=0)).tolist()
    for k in doubtful:
        column = cells.columns[sources[k]]
        if schema.levels[used[k]] is None and column.dtype.kind in "fiuO":
            own = holds(column, codes or ())
            if trained.span is not None and codes != () and as_days(cells, sources[k]) is None:
                own |= coded_cells(cells.numbers(sources[k]), *trained.span[:, places[k]])
            if own.any():
                found[schema.names[used[k]]] = own
    return found


def mostly_outside(trained: Trained, x: NewRows) -> list[Finding]:
    """Judged on some rows, spread over all."""
    step = 1 + len(x) // _MOST_ROWS_JUDGED
    distances = trained.distance(np.ascontiguousarray(x[::step]))
    return [Finding("mostly_outside")] * bool((distances > 1).mean() > 0.5)


def prediction_frame(
    trained: Trained, rows: Reading, level: float, index: Any = None
) -> pd.DataFrame:
    import pandas as pd

    names, bounds = trained.outputs.names, bounds_at(trained, level, noise=True)

    def of(block: Floats) -> list[Floats]:
        by_output = np.stack([trained.predictor.predict(block), *bounds(block)], axis=2)
        return [np.column_stack([by_output.reshape(len(block), -1), trained.distance(block)])]

    (values,) = in_blocks(trained, of, rows.x, width=trained.domain.get().width)
    rows.blanked(finite(values[:, :-1]))
    rows.marked(values[:, -1])
    columns: list[str] = []

    def add(name: str) -> None:
        columns.append(unused_name(name, {*names, *columns}))

    for name in names:
        columns.append(name)
        add(f"{name}_lower")
        add(f"{name}_upper")
    add("distance")
    frame = pd.DataFrame(
        values, index if isinstance(index, pd.Index) else None, columns, copy=False
    )
    frame[unused_name("outside", columns)] = values[:, -1] > 1
    return frame


def sample_labels(X: Any, groups: Any) -> pd.Series[Any]:
    """Each row's sample, from a column of X or from labels."""
    import pandas as pd

    cells, name = read_cells(X, "X"), getattr(groups, "name", None) or "sample"
    if isinstance(groups, str):
        (column,) = find_columns([groups], cells.names)
        name, groups = cells.names[column], cells.columns[column]
    elif isinstance(groups, pd.Series):
        groups = aligned(cells, read_cells(groups, "groups")).columns[0]
    if np.shape(groups) != (cells.n_rows,):
        raise InputError(f"groups must name a column, or label each of the {cells.n_rows} rows.")
    labels = pd.Series(list(groups), name=name)
    if (gaps := labels.isna() | (labels == "")).any():
        raise InputError(f"row {gaps.argmax() + 1} names no sample in {name!r}. Fill it in.")
    are_scans = labels.is_unique and all(isinstance(n, str) and scan_of(n) != n for n in labels)
    return labels.map(scan_of) if are_scans else labels


def for_each_sample(frame: pd.DataFrame, labels: pd.Series[Any]) -> pd.DataFrame:
    """A `prediction_frame` with one row for each label.

    Scans share most of their error, so the interval of their mean is as wide as that of one.
    """
    scans = frame.set_axis(labels.index).groupby(labels, sort=False)
    outputs, (distance, outside) = list(frame.columns[:-2:3]), frame.columns[-2:]
    means = scans[list(frame.columns[:-2])].mean().join(scans[[distance, outside]].max())
    means[unused_name("scans", means.columns)] = scans[outputs[0]].count()
    for name in outputs:
        means[unused_name(f"{name}_spread", means.columns)] = scans[name].std()
    return means


def unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
