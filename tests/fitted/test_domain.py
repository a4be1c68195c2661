import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import mlpselect as ms
from mlpselect._fitted.domain_fitting import find_holes
from varied_models import CASES, model, new_rows, spectra

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")


def linear_model(X, **keywords):
    return ms.fit(X, np.random.default_rng(1).standard_normal(len(X)), 0, threads=1, **keywords)


@pytest.mark.parametrize("law", ["normal", "uniform", "lognormal"])
@pytest.mark.parametrize("shape", [(40, 3), (200, 1), (200, 8)])
def test_ordinary_new_rows_are_rarely_outside(law, shape):
    draw = getattr(np.random.default_rng(0), law)
    marks = [linear_model(draw(size=shape)).outside(draw(size=(300, shape[1]))) for _ in range(5)]
    assert np.mean(marks) < (0.08 if shape[0] < 100 else 0.03)


@pytest.mark.parametrize(
    "relation",
    [np.add, np.multiply, np.divide, np.hypot, lambda a, b: np.sin(5 * a)],
)
def test_a_broken_relation_is_outside_though_within_every_range(relation):
    free = np.random.default_rng(0).uniform(1, 3, (800, 6))
    X = np.column_stack([relation(free[:, 0], free[:, 1]), free])
    fitted, new = linear_model(X[:400]), X[400:]
    broken = np.column_stack([new[::-1, 0], new[:, 1:]])
    far = np.abs(broken[:, 0] - new[:, 0]) > X[:, 0].std()
    assert fitted.outside(new).mean() < 0.03
    assert fitted.outside(broken[far]).mean() > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_loose_relations_do_not_loosen_an_exact_one(seed):
    sides = np.random.default_rng(seed).uniform(20, 60, (150, 2))
    fitted = linear_model(np.column_stack([sides, sides.prod(axis=1)]))
    assert fitted.outside([[25, 45, 1125], [25, 45, 1125 * 1.05]]).tolist() == [False, True]


@pytest.mark.parametrize("shape", [(80, 8), (400, 40)])
def test_a_product_is_found_among_more_pairs_than_the_rows_can_fit(shape):
    X = np.random.default_rng(0).uniform(-1, 1, (2 * shape[0], shape[1]))
    X[:, 0] = X[:, 3] * X[:, 5]
    train, new = np.split(X, 2)
    fitted = linear_model(train)
    assert fitted.outside(new).mean() < 0.05
    new[:, 0] *= -1
    assert fitted.outside(new[np.abs(new[:, 0]) > 0.1]).all()


def test_groups_set_the_limit_by_the_distance_between_them():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 12)
    X = rng.standard_normal((30, 6))[groups] + 0.01 * rng.standard_normal((360, 6))
    assert linear_model(X, groups=groups).outside(rng.standard_normal((300, 6))).mean() < 0.15


def test_the_gap_between_clusters_is_outside():
    rng = np.random.default_rng(0)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    fitted = linear_model(np.tile(corners, (30, 1)) + 0.03 * rng.standard_normal((120, 2)))
    assert fitted.distance_parts([[0.5, 0.5]]).ratios["neighbour"] > 1
    assert not fitted.outside(corners).any()


def test_points_between_the_levels_of_a_design_are_inside():
    X = np.array(np.meshgrid(range(3), range(4), range(10))).reshape(3, -1).T
    assert not linear_model(X).outside([[0.5, 1.5, 4.5], [1.5, 0.2, 8.5]]).any()


@pytest.mark.parametrize("constant", [0, 0.998, -288e20])
def test_a_changed_constant_is_outside_but_a_rounded_one_is_not(constant):
    X = np.column_stack([np.arange(30), np.full(30, constant)])
    new = [[9, np.float32(constant)], [9, constant * 1.001 + 1e-6]]
    assert linear_model(X).outside(new).tolist() == [False, True]


def test_a_network_is_outside_where_the_rows_do_not_fix_it():
    rng = np.random.default_rng(0)
    x = np.repeat(np.linspace(-2, 2, 5), 20)
    fitted = ms.fit(x, np.sin(3 * x) + 0.01 * rng.standard_normal(100), 6, starts=4, threads=1)
    ratios = fitted.distance_parts([-1, 0, 1, -0.5, 0.5]).ratios
    assert (ratios["leverage"] > 1).tolist() == [False, False, False, True, True]
    assert ratios["neighbour"].max() < 1


def test_replicates_do_not_shrink_the_limit():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.standard_normal((60, 5)), 3, axis=0) + 0.01 * rng.standard_normal((180, 5))
    assert linear_model(X).outside(rng.standard_normal((500, 5))).mean() < 0.05


def test_one_wild_training_row_does_not_open_the_domain():
    X = np.random.default_rng(0).standard_normal((100, 3))
    X[0, 0] = 1e3
    assert linear_model(X).outside([[0, 8, 0], [500, 0, 0]]).all()


def test_t2_and_q_are_those_of_the_textbook():
    X, new = spectra(80, 0)[0], spectra(20, 1)[0]
    new[0, 7] += 0.3  # a spike that no component describes
    new[1] = X.mean(axis=0) + 6 * (X[0] - X.mean(axis=0))
    variances, loadings = (part[..., -4:] for part in np.linalg.eigh(np.cov(X.T)))
    scores = (new - X.mean(axis=0)) @ loadings
    parts = linear_model(X, components=4).distance_parts(new)
    np.testing.assert_allclose(parts.t2, (scores**2 / variances).sum(axis=1))
    np.testing.assert_allclose(parts.q, ((new - X.mean(axis=0) - scores @ loadings.T) ** 2).sum(1))
    assert parts.q[0] > parts.q_limit > parts.q[2:].max()
    assert parts.t2[1] > parts.t2_limit > parts.t2[2:].max()


def test_units_and_column_order_do_not_matter():
    X = np.random.default_rng(0).uniform(size=(150, 3))
    X[:100, 2] = X[:100, 0] * X[:100, 1]
    other = (X * [1e-100, 1e100, 3] + [0, 0, 1e4])[:, ::-1]
    distances = [linear_model(each[:100]).distance(each[100:]) for each in (X, other)]
    np.testing.assert_allclose(*distances, rtol=1e-6)


def test_the_farthest_rows_get_a_finite_distance():
    X = np.random.default_rng(0).uniform(size=(100, 2)) * 1e-150
    distance = linear_model(X).distance([[1e150, -1e150]])
    assert 1 < distance[0] < np.inf


def test_a_large_table_gives_a_small_domain():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20_000, 6))
    X[:, 5] = np.arange(len(X)) == 12_345  # constant in nearly every sample of rows
    fitted = linear_model(X)
    domain = fitted._trained.domain.get()
    assert len(domain.landmarks) <= 300
    assert not len(domain.constants)
    assert fitted.outside(X).mean() < 0.02


def test_an_optimiser_held_inside_keeps_to_a_relation():
    rng = np.random.default_rng(0)
    sides = rng.uniform(1, 3, (200, 2))
    X = np.column_stack([sides, sides.prod(axis=1)])
    # The least loss of any real rectangle is -1, at 1 x 1 and at 3 x 3.
    fitted = ms.fit(X, 2 * sides.sum(axis=1) - X[:, 2] - 4, 0, threads=1)
    problem = {
        "fun": lambda x: fitted.predict([x])[0],
        "jac": lambda x: fitted.jacobian([x])[0],
        "x0": X[0],
        "bounds": list(zip(X.min(axis=0), X.max(axis=0), strict=True)),
    }
    inside = {"type": "ineq", "fun": lambda x: 1 - fitted.distance([x])}
    assert minimize(**problem).fun < -7
    assert -1.1 < minimize(**problem, constraints=inside).fun < -0.8


@pytest.mark.parametrize("name", CASES)
def test_the_jacobian_matches_central_differences(name):
    fitted = model(name)
    X = pd.DataFrame(new_rows(name)[0]).set_axis(fitted._trained.inputs.names, axis=1)
    jacobian = fitted.jacobian(X)
    assert jacobian.shape == (*fitted.predict(X).shape, len(fitted.input_names))
    for j, column in enumerate(fitted.input_names):
        if X[column].dtype.kind != "f":
            assert np.isnan(jacobian[..., j]).all()
            continue
        step = 1e-5 * X[column].std() or 1e-5
        up, down = (fitted.predict(X.assign(**{column: X[column] + s})) for s in (step, -step))
        np.testing.assert_allclose(jacobian[..., j], (up - down) / (2 * step), rtol=1e-5, atol=1e-7)


def test_the_frame_keeps_the_index_and_no_name_is_lost():
    X = pd.DataFrame({"a": np.arange(30.0)}, index=range(100, 130))
    Y = pd.DataFrame({"distance": np.sin(X.a), "distance_lower": np.cos(X.a)})
    fitted = ms.fit(X, Y, 0, threads=1)
    frame = fitted.predict_frame(X, 0.5)
    assert frame.index.equals(X.index)
    assert frame.shape == (30, 8)
    np.testing.assert_array_equal(frame[list(Y)], fitted.predict(X))
    np.testing.assert_array_equal(frame["distance_lower_"], fitted.interval(X, 0.5)[0][:, 0])
    np.testing.assert_array_equal(frame["distance_"], fitted.distance(X))


@pytest.mark.parametrize("factors", [1, 2, 3])
@pytest.mark.parametrize("scatter", [0, 0.5, 3])
def test_the_box_of_a_design_with_scattered_settings_is_inside(factors, scatter):
    rng = np.random.default_rng(factors)
    X = rng.choice([30, 70, 110], (80, factors)) + rng.uniform(-scatter, scatter, (80, factors))
    fitted = linear_model(X)
    assert fitted.outside(rng.uniform(30, 110, (500, factors))).mean() < 0.02
    assert fitted.outside(np.full((1, factors), 160)).all()


def test_a_loosely_kept_middle_setting_opens_no_hole():
    rng = np.random.default_rng(0)
    minutes = np.r_[np.full(27, 1.0), rng.uniform(1.7, 3.4, 22), np.full(47, 10.0)]
    fitted = linear_model(np.c_[minutes, rng.uniform(size=96)])
    assert not fitted.outside(np.c_[np.linspace(1, 10, 50), np.full(50, 0.5)]).any()


@pytest.mark.parametrize(("rows", "inputs", "start"), [(30, 1, 1), (60, 2, 0.3), (200, 8, 1.8)])
def test_a_hole_a_third_of_an_input_wide_is_outside(rows, inputs, start):
    def around_the_hole(X):
        return np.c_[X[:, 0] * 2 / 3 + (X[:, 0] * 2 / 3 > start), X[:, 1:]]

    X, new = np.split(np.random.default_rng(0).uniform(0, 3, (rows + 400, inputs)), [rows])
    fitted = linear_model(around_the_hole(X))
    assert fitted.outside(np.c_[start + new[:, 0] / 3, new[:, 1:]]).mean() > 0.8
    assert fitted.outside(around_the_hole(new)).mean() < 0.06


@pytest.mark.parametrize("law", ["normal", "uniform", "lognormal"])
@pytest.mark.parametrize("replicates", [1, 4])
def test_chance_seldom_leaves_a_hole(law, replicates):
    rng = np.random.default_rng(0)
    columns = np.repeat(getattr(rng, law)(size=(30, 400)), replicates, axis=0)
    holes = find_holes(columns + rng.normal(0, 1e-3, columns.shape))
    assert holes is None or len(holes) < 20
