"""The HTML report, as a file and in a browser."""

import base64
import html
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
from mlpselect._report.page import page_html

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
QUICK = {"starts": 2, "repeats": 1, "threads": 1}
INPUTS = ["<script>document.title='ran'</script>", "=1+1", "*/", "$x^$", "温度\x1b[0m"]
OUTPUTS = ['</title>"><img src=x>', "$y^$", "long" * 40]
OUTLIER = 7
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
PROBE = """<script>onload = () => {
  const boxes = [document.documentElement, ...document.querySelectorAll(".table")];
  document.body.textContent = JSON.stringify({
    title: document.title,
    text: document.body.innerText,
    scripts: document.scripts.length,
    drawn: [...document.images].map((image) => image.naturalWidth > 0 && image.height > 50),
    overflowing: boxes.filter((box) => box.scrollWidth > box.clientWidth + 1).length,
    marked: document.querySelector(".marked").innerText,
  });
}</script>"""


def table(rows, inputs, outputs):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, inputs))
    return x, np.tanh(2 * x[:, :1]) * rng.normal(size=outputs) + rng.normal(0, 0.1, (rows, outputs))


@pytest.fixture(scope="module")
def selection():
    x, y = table(90, len(INPUTS), len(OUTPUTS))
    y[OUTLIER, 1] += 25
    X, Y = pd.DataFrame(x, columns=INPUTS), pd.DataFrame(y, columns=OUTPUTS)
    candidates = [0, 1, ms.Network(1, inputs=INPUTS[:2]), 30]
    return ms.select(X[:70], Y[:70], candidates, test=(X[70:], Y[70:]), noise="student", **QUICK)


@pytest.fixture(scope="module")
def page(selection, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    selection.write_report(path)
    return path.read_text(encoding="utf-8")


def words(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def part(page, title):
    return re.search(f"<h2>{title}</h2>(.*?)</section>", page, re.DOTALL)[1]


def count_pictures(inputs, outputs):
    """If the inputs are few, six outputs get their effects, and each two their indices."""
    shown = min(outputs, 6) * (inputs < 100)
    return 4 + outputs + shown + (shown + 1) // 2


def pictures(page):
    return [base64.b64decode(each) for each in re.findall(r'src="data:[^,]*,([^"]*)"', page)]


def test_the_page_states_the_verdict_the_warnings_and_every_flag(selection, page):
    assert selection.warnings
    for text in (selection.verdict, *selection.warnings, ms.__version__):
        assert text in words(page)
    for candidate in selection.candidates:
        assert candidate.u is None or f"<td>{candidate.u:.3f}</td>" in page
        assert all(f"<code>{flag}</code>" in page for flag in candidate.flags)


@pytest.mark.parametrize("title", ["The rows that weigh most", "Suspect rows"])
def test_a_planted_outlier_heads_the_list(page, title):
    cells = re.findall("<td[^>]*>(.*?)</td>", part(page, title))
    assert (cells[0], cells[3]) == (str(OUTLIER + 1), "$y^$")


def test_the_page_needs_no_other_file_and_names_stay_text_in_its_plots(page):
    assert not re.search(r'(src|href)="(?!data:)|url\(|@import|<script|\x1b', page)
    drawn = {text for each in pictures(page) for text in ElementTree.fromstring(each).itertext()}
    assert {"=1+1", "*/", "$x^$", "温度\\x1b[0m", "observed $y^$"} <= drawn


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_a_browser_draws_the_page_and_runs_no_name(selection, page, tmp_path):
    # Without the page's own ban on scripts, the probe can run, and so could a name.
    probed = re.sub("<meta http-equiv[^>]*>", "", page).replace("</head>", PROBE + "</head>")
    (tmp_path / "probed.html").write_text(probed, encoding="utf-8")
    done = subprocess.run(
        [
            *(CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"),
            *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
            *(f"--user-data-dir={tmp_path / 'profile'}", "--window-size=1000,800", "--dump-dom"),
            (tmp_path / "probed.html").as_uri(),
        ],
        capture_output=True,
        encoding="utf-8",
        check=True,
        timeout=120,
    )
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))
    assert (seen["title"], seen["scripts"]) == ("Which network for 3 outputs?", 1)
    assert seen["drawn"] == [True] * count_pictures(len(INPUTS), len(OUTPUTS))
    assert seen["overflowing"] == 0
    assert f"{selection.recommended.u:.3f}" in seen["marked"]
    assert all(name in seen["text"] for name in INPUTS[:4] + OUTPUTS)


@pytest.mark.parametrize(
    ("candidates", "options"),
    [
        (None, {"seed": 5, "confirm": False}),
        ([0, (2, 2), 3], {"prior": "evidence", "groups": np.arange(40) // 2}),
        ([0, 1], {"weights": np.arange(40) % 3, "subsample": 9, "components": 1}),
    ],
    ids=["automatic", "evidence and groups", "weights and a subsample"],
)
def test_the_code_on_the_page_repeats_the_run(candidates, options):
    X, Y = table(40, 2, 1)
    first = ms.select(X, Y, candidates, **QUICK, **options)
    page = page_html(first, "mlpselect select '<a>.csv'")
    command, code = map(words, re.findall("<pre>(.*?)</pre>", page, re.DOTALL))
    names = {"X": X, "Y": Y, "groups": options.get("groups"), "weights": options.get("weights")}
    exec(code, names)
    pd.testing.assert_frame_equal(names["selection"].to_frame(), first.to_frame())
    assert command == "mlpselect select '<a>.csv'"


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs", "options"),
    [(5, 1, 1, {}), (60, 2, 10, {}), (30, 700, 1, {"components": 3}), (12_000, 2, 1, {})],
)
def test_tables_of_any_shape_give_a_small_page(rows, inputs, outputs, options):
    page = page_html(ms.select(*table(rows, inputs, outputs), [0], **QUICK, **options))
    assert len(pictures(page)) == count_pictures(inputs, outputs)
    assert len(page) < 1_000_000
    assert not re.search(r"\bnan\b", words(page))


def test_a_prediction_that_overflows_is_named_and_drawn():
    x, y = table(40, 2, 1)
    y = x[:, 0] + 0.1 * y[:, 0]
    x[3, 0] = 1e6
    page = page_html(ms.select(x, np.exp(y), [0], transform="log"))
    assert re.search("<td[^>]*>(.*?)</td>", part(page, "The rows that weigh most"))[1] == "4"
    assert re.search(r"<td>[\d.]+e\+\d{3}</td>", page)


def test_an_error_shows_beside_a_large_offset():
    x, y = table(40, 2, 1)
    page = page_html(ms.select(x, y + 1e9, [0]))
    cells = re.findall("<td[^>]*>(.*?)</td>", part(page, "The rows that weigh most"))
    assert float(cells[4]) - 1e9 == pytest.approx(y[int(cells[0]) - 1, 0], abs=0.05)


def test_a_mix_of_sizes_is_reported_with_its_own_errors():
    def selections():
        for seed in range(30):
            rng = np.random.default_rng(seed)
            x = rng.uniform(-2, 2, (40, 2))
            y = np.sin(2 * x[:, 0]) * x[:, 1] + rng.normal(0, 0.3, 40)
            yield ms.select(x, y, [4, 5, (3, 3)], prior="evidence", starts=1, threads=1)

    mixed = next(each for each in selections() if len({m.hidden for m in each.model.modes}) > 1)
    page = page_html(mixed)
    own = np.average(mixed.held_out["log_density"], weights=mixed.held_out["weight"])
    assert mixed.verdict in words(page)
    assert own > mixed.recommended.u + 1e-9
    assert f"U of {own:.3f}" in part(page, "The rows that weigh most")


def test_the_code_on_the_page_repeats_an_elimination():
    X, Y = table(60, 3, 1)
    first, names = ms.eliminate_inputs(X, Y, 1, **QUICK), {"X": X, "Y": Y}
    exec(words(re.search("<pre>(.*?)</pre>", page_html(first), re.DOTALL)[1]), names)
    pd.testing.assert_frame_equal(names["selection"].to_frame(), first.to_frame())


def test_a_bias_of_next_to_nothing_reads_as_zero():
    page = page_html(ms.select(*table(40, 2, 1), [0]))
    training = re.findall("<td[^>]*>(.*?)</td>", part(page, "Calibration figures"))
    assert re.fullmatch(r"0\.0+", training[4]) and len(training[4]) == len(training[3])
