"""Draw docs/images/answers.png, the README's picture of what train and select each answer.

python bench/readme_picture.py
"""

import warnings

from matplotlib.figure import Figure

import mlpselect as ms
import tables
from mlpselect._report.drawing import legend_above
from studies.output import COLOURS, IMAGES, save


def main() -> None:
    warnings.simplefilter("ignore", ms.SelectionWarning)
    X, Y, X_test, Y_test = tables.tecator()
    figure = Figure(figsize=(10, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    fat, model = Y_test[:, 0], ms.train(X, Y).model
    predicted, (lower, upper) = model.predict(X_test)[:, 0], model.interval(X_test)
    pls = ms.fit(X, Y[:, 0], ms.PLS(tuned=True)).predict(X_test)
    left.axhline(0, color="grey", linewidth=0.8)
    left.plot(fat, pls - fat, "x", color=COLOURS[2], markersize=4, label="tuned PLS")
    bars = predicted - lower[:, 0], upper[:, 0] - predicted
    style = {"fmt": ".", "color": COLOURS[0], "linewidth": 0.8}
    left.errorbar(fat, predicted - fat, bars, label="train, with 95% intervals", **style)
    left.set(xlabel="fat, %", ylabel="error")
    legend_above(left)
    ms.plot.scores(ms.select(X, Y, range(6), components=13), ax=right)
    left.set_title("train: errors on 43 new samples", pad=26, weight="bold")
    right.set_title("select: how many hidden units?", pad=26, weight="bold")
    save(figure, IMAGES / "answers.png")


if __name__ == "__main__":
    main()
