"""The NumPy baseline is the other tests' oracle, so it is checked against outside values."""

import numpy as np
import pytest

import baseline
import tables


@pytest.mark.parametrize(
    ("hidden", "decay", "q", "u", "cv", "aic", "bic", "objective"),
    [
        ((), 0.0, 28, -3.618317, 0.272487, 1172.840, 1260.970, -555.546),
        ((1,), 0.01, 18, -3.889040, 1.032539, 1307.055, 1363.710, -477.737),
    ],
    ids=["linear", "one unit"],
)
def test_tecator_gives_the_reference_values(
    hidden: tuple[int, ...],
    decay: float,
    q: int,
    u: float,
    cv: float,
    aic: float,
    bic: float,
    objective: float,
) -> None:
    meat = tables.tecator()
    X = baseline.standardise(baseline.principal_scores(meat.X_train, 13))
    Y = baseline.standardise(meat.Y_train)
    sizes = (13, *hidden, 2)

    # The default tolerance would leave U with one unit 4e-4 from its limit.
    best = baseline.search(X, Y, sizes, decay, tolerance=1e-12, starts=8)[0]
    held_out = baseline.leave_one_out(best.theta, X, Y, sizes, decay, tolerance=1e-12)
    found = baseline.criteria(best.theta, [held_out], X, Y, sizes, meat.Y_train.std(axis=0), decay)

    assert baseline.n_parameters(sizes) == q
    assert (found.u, found.cv) == pytest.approx((u, cv), abs=5e-6 if hidden else 1e-6)
    assert (found.aic, found.bic, best.objective) == pytest.approx((aic, bic, objective), abs=1e-3)


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
@pytest.mark.parametrize("sizes", [(3, 2), (3, 4, 1), (2, 3, 4, 2, 3)])
def test_derivatives_agree_with_finite_differences(
    sizes: tuple[int, ...], activation: baseline.Activation
) -> None:
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(20, sizes[0])), rng.normal(size=(20, sizes[-1]))
    theta = baseline.random_start(sizes, rng)
    step = 1e-6
    pairs = [(theta + nudge, theta - nudge) for nudge in step * np.eye(len(theta))]
    network, problem = (X, sizes, activation), (X, Y, sizes, 0.1, activation)

    output_changes = [
        baseline.forward(up, *network) - baseline.forward(down, *network) for up, down in pairs
    ]
    objective_changes = [
        baseline.objective(up, *problem) - baseline.objective(down, *problem) for up, down in pairs
    ]

    # Rounding in a central difference is about 1e-16 |F| / step.
    np.testing.assert_allclose(
        baseline.jacobian(theta, *network), np.stack(output_changes, -1) / (2 * step), atol=1e-7
    )
    np.testing.assert_allclose(
        baseline.gradient(theta, *problem), np.array(objective_changes) / (2 * step), atol=1e-7
    )


def test_a_mode_mixed_with_itself_scores_as_it_does_alone() -> None:
    X, Y = map(baseline.standardise, tables.teacher(60, seed=0))
    sizes = (3, 2, 2)
    theta = baseline.search(X, Y, sizes, starts=2)[0].theta
    held_out = baseline.leave_one_out(theta, X, Y, sizes, rows=[3, 7])

    alone = baseline.criteria(theta, [held_out], X, Y, sizes, [1, 1])
    mixed = baseline.criteria(theta, [held_out, held_out], X, Y, sizes, [1, 1])

    np.testing.assert_allclose(mixed.pointwise_u, alone.pointwise_u)
    assert mixed.cv == pytest.approx(alone.cv)
