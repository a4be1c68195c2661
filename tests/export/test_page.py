"""The exported page in Chromium, worked by keys and the mouse, beside Python."""

import re

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
from export.browser import CHROMIUM, browser
from export.kinds import EVERY_STEP, assert_bounds_agree, assert_near, model, rows_for
from mlpselect._text import printable

pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed"),
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning"),
]


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def show(tab, tmp_path):
    def opened(fitted, width=1200, height=900, **keywords):
        fitted.export(tmp_path / "m.html", **{"exact": True} | keywords)
        tab.open(tmp_path / "m.html", width, height)

    return opened


def settings(tab, fitted):
    values = tab.each(".value", "e.options ? e.selectedOptions[0].text : e.valueAsNumber")
    return pd.DataFrame([values], columns=fitted.input_names)


def shown(tab, selector):
    return np.array(tab.each(selector, "e.value"), dtype=float)


def assert_shows(tab, name, X, level=0.95):
    assert_near(name, shown(tab, ".prediction"), model(name).predict(X))
    assert_bounds_agree(name, X, [shown(tab, ".lower"), shown(tab, ".upper")], level)
    np.testing.assert_allclose(shown(tab, "#distance"), model(name).distance(X), rtol=1e-6)
    (verdict,) = tab.each("#verdict", "e.textContent")
    assert verdict.startswith("Outside" if model(name).outside(X)[0] else "Inside")


@pytest.mark.parametrize("name", [*EVERY_STEP, "blend", "limits"])
def test_pasted_rows_agree_with_python(name, tab, show):
    fitted, (X, _) = model(name), rows_for(name)
    show(fitted, height=200, level=0.8)
    assert tab.each("#verdict", "e.textContent") == ["Inside the training data"]
    for i in (0, 1, -4, -1):
        row = X.iloc[[i]]
        tab.paste(row[list(fitted.input_names)].iloc[0])
        assert_shows(tab, name, row, 0.8)


def test_every_control_works_by_keyboard(tab, show):
    fitted = model("blend")
    show(fitted)
    start = settings(tab, fitted)
    tab.press(
        "Tab", "Tab", "Tab", "Tab", "ArrowRight", "ArrowRight", "Tab", "End", "Tab", "Tab", "End"
    )
    now = settings(tab, fitted)
    assert now.a[0] == pytest.approx(start.a[0] + 0.02, abs=0.006)
    assert (now.kind[0], now.b[0]) == ("zinc", pytest.approx(0.06, abs=0.001))
    assert_shows(tab, "blend", now)
    tab.type_into("#value3", "8")
    assert tab.each("#results", "e.className") == ["doubtful"]
    assert_shows(tab, "blend", now.assign(fixed=8.0))
    tab.type_into("#value3", "-")
    assert tab.each("#verdict", "e.textContent") == ["Give a value for fixed"]
    assert tab.each(".prediction", "e.textContent") == ["–"] * 3
    tab.each("#reset", "e.focus()")
    tab.press("Enter")
    assert settings(tab, fitted).equals(start)
    assert all(tab.each("input, select", "e.labels.length || e.getAttribute('aria-labelledby')"))


def drawn(tab, card, output, path):
    """The path's points: its places from 0 to 1, and its values."""
    figure = f".input:nth-child({card + 1}) figure:nth-of-type({output + 1})"
    top, bottom = np.array(tab.each(f"{figure} span", "e.textContent"), dtype=float)
    (text,) = tab.each(f"{figure} .{path}", "e.getAttribute('d')")
    points = np.array(re.findall(r"([-\d.]+),([-\d.]+)", text), dtype=float).reshape(-1, 2) / 100
    return points[:, 0], top - points[:, 1] * (top - bottom)


def test_a_dragged_slider_redraws_the_other_curves(tab, show):
    fitted = model("blend")
    show(fitted, height=2000)
    before = drawn(tab, 2, 1, "band")[1]
    tab.drag("[aria-labelledby=name0]", 0.5, 0.55, 0.6, 0.65)
    tab.settle()
    (low, high), *_ = tab.each("[aria-labelledby=name2]", "[Number(e.min), Number(e.max)]")
    along = pd.concat([settings(tab, fitted)] * 33).assign(b=np.linspace(low, high, 33))
    (lower, upper), band = fitted.interval(along), drawn(tab, 2, 1, "band")[1]
    np.testing.assert_allclose(band, [*upper[::-1, 1], *lower[:, 1]], atol=1e-4)
    assert abs(band - before).max() > 0.05
    is_outside = fitted.outside(along)
    for path, expected in [("inside", ~is_outside), ("outside", is_outside)]:
        places, values = drawn(tab, 2, 1, path)
        points = (places * 32).round().astype(int)
        np.testing.assert_allclose(values, fitted.predict(along)[points, 1], atol=1e-4)
        assert expected[points].any()
    assert not is_outside[(drawn(tab, 2, 1, "inside")[0] * 32).round().astype(int)].any()
    kinds = pd.concat([settings(tab, fitted)] * 3).assign(kind=["iron", "steel", "zinc"])
    bars = drawn(tab, 1, 0, "band")[1].reshape(3, 4)
    np.testing.assert_allclose(bars[:, 0], fitted.interval(kinds)[0][:, 0], atol=1e-4)


@pytest.mark.usefixtures("quiet")
def test_a_mixture_keeps_its_total_and_a_menu_chooses_among_many_outputs(tab, show):
    rng = np.random.default_rng(0)
    X = 100 * rng.dirichlet([3, 2, 2], 40)
    fitted = ms.fit(X, X @ rng.normal(size=(3, 4)) + rng.normal(size=(40, 4)), 0, threads=1)
    show(fitted)
    start = settings(tab, fitted).iloc[0]
    tab.type_into("#value0", "60")
    now = settings(tab, fitted).iloc[0]
    assert (now.sum(), now.x2 / now.x3) == pytest.approx((100, start.x2 / start.x3))
    tab.each("#shown", "e.focus()")
    tab.press("End")
    tab.settle()
    assert drawn(tab, 0, 0, "dot")[1] == pytest.approx(fitted.predict([now])[0, 3], abs=0.01)
    tab.each(".mixture", "e.click()")
    tab.type_into("#value0", "30")
    assert settings(tab, fitted).x2[0] == now.x2
    assert tab.each("#results", "e.className") == ["doubtful"]


def test_levels_that_differ_in_case_are_told_apart(tab, show):
    show(model("cased"))
    for typed, level in [("CO", "CO"), ("Co", "Co"), ("ZINC", "zinc")]:
        tab.paste([1002, typed])
        assert settings(tab, model("cased")).kind[0] == level
    tab.paste([1002, "co"])
    assert tab.each("#verdict", "e.textContent") == ["Give a value for kind"]


def test_names_stay_text_and_nothing_is_fetched_or_wider_than_a_phone(tab, show):
    fitted = model("awkward")
    show(fitted, width=320, height=640)
    assert tab.each(".heading label", "e.textContent") == list(fitted.input_names)
    assert tab.each(".name", "e.textContent") == list(map(printable, fitted.output_names))
    assert tab.each("option", "e.textContent") == ["*/ x", "=A1", "z\\"]
    assert tab.run("document.scripts.length") == 2
    assert [each["request"]["url"][:5] for each in tab.seen("Network.requestWillBeSent")] == [
        "file:"
    ]
    assert max(tab.each("html, input, select, svg", "e.getBoundingClientRect().right")) <= 320
    assert tab.run("document.documentElement.scrollWidth") <= 320
    tab.drag("[aria-labelledby=name4]", 0.5, 0.3)
    tab.settle()
    assert_shows(tab, "awkward", settings(tab, fitted))
    assert len(drawn(tab, 4, 0, "band")[0]) == 66
    assert tab.each("#results", "e.getBoundingClientRect().top") == [0]


@pytest.mark.usefixtures("quiet")
def test_the_axes_fit_the_curves_and_a_specification_is_drawn_and_judged(tab, show):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (60, 2))
    fitted = ms.fit(X, 100 * X.prod(axis=1) + rng.normal(size=60), ms.Polynomial(2), threads=1)
    show(fitted, goals={0: (3, None)})
    for box in "#value0", "#value1":
        tab.type_into(box, "0.1")
    tab.settle()
    # The curves reach 10 from here, and the rows nearly 100.
    assert 10 <= float(tab.each(".top", "e.textContent")[0]) <= 20
    assert drawn(tab, 0, 0, "limit")[1] == pytest.approx([3], abs=0.01)
    for value, words in ("0.1", "not met"), ("0.4", "may miss"), ("0.9", "met"):
        tab.type_into("#value0", value)
        assert tab.each(".specification", "e.textContent") == [f"Wanted at least 3: {words}"]
