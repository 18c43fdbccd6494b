"""A `Plot` drawn by matplotlib: as a Figure for notebooks, or as PNG."""

from __future__ import annotations

import re
import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from longcast.reports.charts import MUTED, Chart, legend
from longcast.reports.page import Report
from longcast.reports.plots import Band, Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAPTION_CHARACTERS = 125
PIXELS_PER_INCH = 66
LINE_STYLES: dict[str, dict[str, Any]] = {
    "line": {"marker": "o", "markersize": 2.4},
    "dashed": {"linestyle": "--", "linewidth": 1.4},
    "step": {"linestyle": "--", "linewidth": 1.4, "drawstyle": "steps-mid"},
    "points": {"linestyle": "", "marker": "o", "markersize": 4.5},
    "rings": {"linestyle": "", "marker": "o", "markersize": 4.5, "markerfacecolor": "white"},
}


def _draw(plot: Plot, figure: Figure) -> None:
    axes, steps = figure.subplots(), np.arange(len(plot.axis))
    for layer, heights in plot.drawn:
        look: dict[str, Any] = {
            "color": layer.color,
            "label": layer.name if any(layer is one for one in plot.key) else None,
        }
        if isinstance(layer, Band):
            axes.fill_between(steps, *heights, alpha=layer.opacity, linewidth=0, **look)
        elif layer.style == "bars":
            axes.bar(steps, heights[1] - heights[0], 0.66, heights[0], **look)
        else:
            axes.plot(steps, heights[0], **LINE_STYLES[layer.style], **look)
    axes.set_xticks(list(plot.ticks), plot.ticks.values())
    axes.set_yticks(list(plot.scale), plot.scale.values())
    axes.set(title=plot.title, xlabel=plot.axis_name, ylim=(0, max(plot.scale)))
    legend(figure, axes)


def as_chart(plot: Plot) -> Chart:
    """Draw a plot with matplotlib."""
    return Chart(plot.caption, partial(_draw, plot), plot.height / PIXELS_PER_INCH)


def _captioned(plot: Plot, mark: str) -> Chart:
    """Add the caption to the picture, which has no report around it."""
    lines = textwrap.wrap(f"{plot.caption} {mark}", CAPTION_CHARACTERS)

    def draw(figure: Figure) -> None:
        _draw(plot, figure)
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=8.5, color=MUTED)

    return Chart(plot.caption, draw, plot.height / PIXELS_PER_INCH + 0.1 + 0.15 * len(lines))


def write_figures(report: Report, folder: Path, mark: str) -> None:
    """Write the charts as PNG, but for those of single places."""
    (folder / "figures").mkdir(exist_ok=True)
    found = [block for section, block in report.blocks() if isinstance(block, Plot) and not section.place]
    for number, plot in enumerate(found, start=1):
        # A heading states this run's finding, and a caption what the chart always shows.
        words = re.findall(r"[a-z0-9]+", (plot.title or plot.caption).lower().partition(".")[0])[:8]
        slide = _captioned(plot, mark)
        slide.write_png(folder / "figures" / f"forecast_{number:02}_{'_'.join(words) or 'chart'}.png")
