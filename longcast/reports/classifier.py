"""Report parts that the per-person predictors share."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longcast._individual.learning.metrics import GRID, Confusion, Ranking
from longcast.reports import formatting
from longcast.reports.charts import BLUE, GREY, Chart, is_narrow, legend
from longcast.reports.page import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NO_DIAGNOSIS = "These are statistical estimates, not diagnoses. They must not decide anyone's care."
SIMULATED = "The people behind this report are simulated. Its figures say nothing about real patients."


def banners(simulated: bool) -> list[str]:
    return [SIMULATED, NO_DIAGNOSIS] if simulated else [NO_DIAGNOSIS]


def _share_axes(axes: Axes, across: str, up: str, top: float = 1.0) -> None:
    axes.set(xlim=(0, top), ylim=(0, 1.02 * top), xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")


def _mean_curve(axes: Axes, name: str, curves: np.ndarray) -> None:
    (line,) = axes.plot(GRID, curves.mean(axis=0), label=name)
    if len(curves) > 1:
        lower, upper = np.quantile(curves, [0.25, 0.75], axis=0)
        axes.fill_between(GRID, lower, upper, color=line.get_color(), alpha=0.12, linewidth=0)


def curves_chart(rankings: Mapping[str, Sequence[Ranking]], caption: str) -> Chart:
    """Return ROC and precision-recall curves. Of several splits, the mean and the middle half are drawn."""
    roc = {name: np.array([one.roc_curve() for one in splits]) for name, splits in rankings.items()}
    pr = {name: np.array([one.pr_curve() for one in splits]) for name, splits in rankings.items()}
    prevalence = np.mean([one.precision[-1] for one in next(iter(rankings.values()))])
    return mean_curves_chart(roc, pr, float(prevalence), caption)


def mean_curves_chart(
    roc: Mapping[str, np.ndarray], pr: Mapping[str, np.ndarray], prevalence: float, caption: str
) -> Chart:
    """Draw curves that were already read on `GRID`, one row for each split."""

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(*((2, 1) if is_narrow(figure) else (1, 2)))
        for name in roc:
            _mean_curve(left, name, roc[name])
            _mean_curve(right, name, pr[name])
        left.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1.2, label="Chance")
        right.axhline(prevalence, color=GREY, linestyle=":", linewidth=1.2)
        left.set_title("ROC")
        right.set_title("Precision and recall")
        _share_axes(left, "False-positive rate", "Sensitivity")
        _share_axes(right, "Sensitivity (recall)", "Precision")
        legend(figure, left)

    return Chart(caption, draw, height=3.8, narrow_height=6.8)


def calibration_chart(bins: Mapping[str, pd.DataFrame], caption: str) -> Chart:
    """Draw observed against predicted risk, from frames of `metrics.calibration`."""
    top = min(1.0, 1.1 * max(frame[["predicted", "observed"]].max(axis=None) for frame in bins.values()))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for name, frame in bins.items():
            axes.plot(frame["predicted"], frame["observed"], marker="o", markersize=4, label=name)
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1.2, label="Perfect")
        _share_axes(axes, "Predicted risk", "Observed share", top)
        legend(figure, axes)

    return Chart(caption, draw, height=3.6)


def bar_chart(values: pd.Series, caption: str, unit: str) -> Chart:
    """Return one bar for each label of `values`, from the top down, such as the importances of features."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.barh(range(len(values)), values, color=BLUE, height=0.65)
        label_rows(axes, list(values.index))
        axes.set_xlabel(unit)

    rows = len(values)
    return Chart(caption, draw, height=0.8 + 0.26 * rows, narrow_height=0.8 + 0.36 * rows)


def label_rows(axes: Axes, labels: Sequence[object]) -> None:
    """Name the rows 0, 1, 2... from the top down, wrapped to leave room for the chart."""
    width = 26 if axes.figure.bbox.width < 5 * axes.figure.dpi else 60
    axes.set_yticks(range(len(labels)), [textwrap.fill(str(text), width, max_lines=2) for text in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(False, axis="y")


def confusion_table(matrices: Mapping[str, Confusion], caption: str, decimals: int = 0) -> Table:
    """Return one row for each model: its confusion matrix and the rates that follow from it."""
    rows = [
        [
            name,
            *map(formatting.percent, (cells.sensitivity, cells.specificity, cells.precision)),
            *(formatting.fixed(count, decimals) for count in vars(cells).values()),
        ]
        for name, cells in matrices.items()
    ]
    counts = ["True positives", "False positives", "False negatives", "True negatives"]
    return Table(["Model", "Sensitivity", "Specificity", "Precision", *counts], rows, caption)
