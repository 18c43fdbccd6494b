"""Colours, and charts drawn by matplotlib, for the shapes that a `Plot` can't describe."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, MUTED, RULE = "#1c2733", "#5b6876", "#dfe4ea"
BLUE, ORANGE, GREEN, PURPLE, RED, GREY = "#1f63a8", "#d9730d", "#2a8a6e", "#7d5bb5", "#c0392b", "#8a96a3"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, GREY, "#3aa6c9", "#a3871a")

WIDE_INCHES, NARROW_INCHES = 8.4, 4.0

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # a "$" in a user's name is a dollar sign
    "svg.fonttype": "none",
    "svg.hashsalt": "longcast",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.major.size": 0,
    "lines.linewidth": 1.8,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


@dataclass(frozen=True)
class Chart:
    """`draw` fills a Figure. It runs once for a desk and once for a phone; `is_narrow` tells which."""

    caption: str
    draw: Callable[[Figure], None]
    height: float = 3.2  # inches
    narrow_height: float | None = None

    @contextmanager
    def _drawn(self, narrow: bool) -> Iterator[Figure]:
        import matplotlib
        from matplotlib.figure import Figure

        size = (NARROW_INCHES, self.narrow_height or self.height) if narrow else (WIDE_INCHES, self.height)
        style = {**_STYLE, "axes.prop_cycle": f"cycler(color={PALETTE})"}
        with matplotlib.rc_context(style), warnings.catch_warnings():
            # The browser sets the text, in fonts that have every script.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(size, layout="constrained")
            self.draw(figure)
            yield figure

    def figure(self) -> Figure:
        with self._drawn(narrow=False) as figure:
            return figure

    def svg(self, narrow: bool = False) -> str:
        from matplotlib.backends.backend_svg import FigureCanvasSVG
        from matplotlib.layout_engine import ConstrainedLayoutEngine

        text = io.StringIO()
        with self._drawn(narrow) as figure:
            # savefig would draw everything once more, only to lay it out.
            ConstrainedLayoutEngine().execute(figure)
            figure.set_layout_engine("none")
            FigureCanvasSVG(figure).print_svg(
                text, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
            )
        return text.getvalue()[text.getvalue().index("<svg") :]

    def write_png(self, path: Path) -> None:
        with self._drawn(narrow=False) as figure:
            figure.savefig(path, dpi=180)


def is_narrow(figure: Figure) -> bool:
    return figure.get_figwidth() < WIDE_INCHES


def legend(figure: Figure, axes: Axes) -> None:
    """Name the labelled artists of `axes` in a row above the chart."""
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper left", ncols=2 if is_narrow(figure) else 4)


def date_axis(axes: Axes, most_ticks: int | None = None) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    most_ticks = most_ticks or (6 if axes.figure.bbox.width < WIDE_INCHES * axes.figure.dpi else 11)
    locator = AutoDateLocator(minticks=2, maxticks=most_ticks)
    axes.xaxis.set_major_locator(locator)
    days = "%d %b"
    formats, at_zero = ["%Y", "%b", days, days, days, days], ["", "%b\n%Y", days, days, days, days]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, None, formats, None, at_zero, False))


def count_axis(axes: Axes) -> None:
    """Start the scale at zero, with thousands separators."""
    axes.set_ylim(bottom=0)
    axes.locator_params(axis="y", nbins=5)
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")


def percent_axis(axes: Axes) -> None:
    axes.set_ylim(bottom=0)
    axes.locator_params(axis="y", nbins=5)
    axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")
