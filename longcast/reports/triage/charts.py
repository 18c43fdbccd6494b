"""Charts for training and evaluating test allocation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from longcast.reports.charts import BLUE, GREY, INK, ORANGE, Chart, is_narrow, legend, percent_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SIGNAL_TITLES = {"resting_hr": "Resting heart rate", "steps": "Steps"}


def _panel_per_signal(figure: Figure) -> dict[str, Axes]:
    return dict(zip(SIGNAL_TITLES, figure.subplots(*((2, 1) if is_narrow(figure) else (1, 2))), strict=True))


def allocation_chart(lines: Mapping[str, pd.DataFrame]) -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for name, rows in lines.items():
            axes.plot(rows["capacity"], rows["positivity"], marker="o", markersize=3.5, label=name)
        axes.axhline(rows["random_positivity"].iloc[0], color=GREY, linestyle=":", label="At random")
        axes.set(xlim=(0, 1), xlabel="Share of people who can be tested", ylabel="Tests that are positive")
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:.0%}")
        percent_axis(axes)
        legend(figure, axes)

    return Chart(
        "Positivity when the people with the highest scores are tested, under cross-validation.", draw
    )


def changes_chart(changes: pd.DataFrame) -> Chart:
    def draw(figure: Figure) -> None:
        for signal, axes in _panel_per_signal(figure).items():
            for result, colour in (("positive", ORANGE), ("negative", BLUE)):
                rows = changes[(changes["signal"] == signal) & (changes["result"] == result)]
                margin = 1.96 * rows["standard_error"]
                axes.plot(rows["day"], rows["mean"], color=colour, label=f"Tested {result}")
                axes.fill_between(
                    rows["day"], rows["mean"] - margin, rows["mean"] + margin, color=colour, alpha=0.15, lw=0
                )
            unit = "beats a minute" if signal == "resting_hr" else "a day"
            axes.set(title=f"{SIGNAL_TITLES[signal]}, {unit}", xlabel="Day", xticks=range(-21, 0, 5))
        legend(figure, axes)

    caption = "The mean change from each person's baseline before the test, with 95% intervals, in the training 80%."
    return Chart(caption, draw, narrow_height=5.6)


def windows_chart(windows: pd.DataFrame) -> Chart:
    def draw(figure: Figure) -> None:
        for signal, axes in _panel_per_signal(figure).items():
            counts = windows.pivot(index="window_days", columns="window_end", values=signal).iloc[:, ::-1]
            axes.pcolormesh(counts.to_numpy(), cmap="Blues", vmin=0, vmax=24, edgecolors="white")
            for row, line in enumerate(counts.to_numpy()):
                for column, count in enumerate(line):
                    colour = "white" if count > 13 else INK
                    axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour)
            axes.set_xticks(
                [at + 0.5 for at in range(counts.shape[1])], [f"−{end}" for end in counts.columns]
            )
            axes.set_yticks([at + 0.5 for at in range(counts.shape[0])], list(map(str, counts.index)))
            axes.set(
                title=SIGNAL_TITLES[signal], xlabel="Last day of the window", ylabel="Days in the window"
            )
            axes.grid(False)

    caption = "How many of each signal's 20 features pass the t-test in each window, in the training 80%."
    return Chart(caption, draw, height=3.0, narrow_height=5.6)
