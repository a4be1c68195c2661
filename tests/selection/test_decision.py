"""The rule of choice, on made-up scores."""

import numpy as np
import pytest

from mlpselect._selection.decision import decide, is_clearly_more_accurate
from mlpselect._settings import Options
from mlpselect._spec import Network
from mlpselect._table.reading import read_training_table
from mlpselect._validation.scores import Scores, Tally

N = 100
ROWS = np.arange(N)
TABLE = read_training_table(ROWS, ROWS % 7, [Network(0)], Options())
TALLY = Tally(TABLE, ROWS)
# Its mean is 0, with a standard error of 1.
WOBBLE = (-1.0) ** ROWS * np.sqrt(N - 1)


def scores(u, error=0.0, misses=1.0):
    predictions = TABLE.y + np.reshape(misses, (-1, 1))
    return Scores(TALLY, u + error * WOBBLE, predictions, predictions)


@pytest.mark.parametrize(("gap", "chosen"), [(0.09, "simple"), (0.11, "complex")])
def test_the_simpler_wins_within_one_standard_error(gap, chosen):
    decision = decide({"simple": scores(-gap, 0.1), "complex": scores(0)})
    assert (decision.best, decision.chosen) == ("complex", chosen)
    assert decision.lead("complex", "simple") == pytest.approx((gap, 0.1))


def test_support_ends_at_two_standard_errors():
    table = {"far": scores(-0.21, 0.1), "near": scores(-0.19, 0.1), "best": scores(0)}
    assert decide(table).supported == ["near", "best"]


def test_an_erratic_score_does_not_pass_a_simpler_and_higher_one():
    table = {"steady": scores(-0.2, 0.01), "erratic": scores(-0.3, 0.5), "best": scores(0)}
    assert decide(table).chosen == "best"


def test_a_tie_goes_to_the_simpler():
    assert decide({"first": scores(1), "second": scores(1)}).best == "first"


@pytest.mark.parametrize("criterion", ["u", "rmse"])
def test_the_choice_always_leads_every_simpler_one_and_is_supported(criterion):
    rng = np.random.default_rng(0)
    for _ in range(200):
        table = {
            key: scores(rng.normal(0, 0.2), rng.exponential(0.2), rng.standard_t(3, N))
            for key in range(6)
        }
        decision = decide(table, criterion)
        assert all(decision.lead(decision.chosen, key)[0] > 0 for key in range(decision.chosen))
        assert {decision.best, decision.chosen} <= set(decision.supported)


def test_the_criteria_can_disagree():
    table = {"calibrated": scores(0, misses=2.0), "accurate": scores(-1, misses=1.0)}
    assert decide(table).chosen == "calibrated"
    assert decide(table, "rmse").chosen == "accurate"
    assert decide(table, "rmse").lead("accurate", "calibrated")[0] == pytest.approx(np.log(2))
    assert is_clearly_more_accurate(table["accurate"], table["calibrated"], 0)
    assert not is_clearly_more_accurate(table["calibrated"], table["accurate"], 0)


def test_the_error_of_a_lead_in_rmse_is_its_spread_over_tables():
    rng, leads = np.random.default_rng(0), []
    for _ in range(400):
        shared, own = rng.standard_normal((2, N))
        leads.append(scores(0, misses=shared).lead_over(scores(0, misses=shared + own), "rmse"))
    values, errors = np.transpose(leads)
    assert errors.mean() == pytest.approx(values.std(), rel=0.1)
