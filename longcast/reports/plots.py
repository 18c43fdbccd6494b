"""A chart as data alone, from which the page, the slides, the workbook and a PNG are each drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from longcast.reports.charts import BLUE, INK
from longcast.reports.formatting import short_labels, whole


@dataclass(frozen=True)
class Line:
    """Values by period, or by any other whole number. Bars are stacked, and rings mark inexact values."""

    name: str
    values: pd.Series
    color: str = INK
    style: Literal["line", "dashed", "step", "points", "rings", "bars"] = "line"
    texts: Sequence[str] | None = None  # each value as a reader sees it, if not by `Plot.number`
    joined_to: float = np.nan  # a point to draw from, one step before the first


@dataclass(frozen=True)
class Band:
    name: str
    lower: pd.Series
    upper: pd.Series
    color: str = BLUE
    opacity: float = 0.14
    texts: Sequence[str] | None = None
    joined_to: tuple[float, float] = (np.nan, np.nan)


Layer = Line | Band


def _edges(layer: Layer) -> list[pd.Series]:
    return [layer.values] if isinstance(layer, Line) else [layer.lower, layer.upper]


def _ordinals(index: pd.Index) -> np.ndarray:
    return index.asi8 if isinstance(index, pd.PeriodIndex) else index.to_numpy(int)


@dataclass(frozen=True)
class Plot:
    """Layers over one axis of periods, on a scale from zero."""

    caption: str
    layers: Sequence[Layer]
    title: str = ""
    number: Callable[[float], str] = whole
    is_share: bool = False  # the scale is in percent
    axis_name: str = ""  # what the index counts, if not periods
    height: int = 240  # pixels

    @cached_property
    def axis(self) -> pd.Index:
        """Every step from the first that a layer has to the last."""
        indexes = [_edges(layer)[0].index for layer in self.layers]
        is_joined = [np.isfinite(layer.joined_to).all() for layer in self.layers]
        spans = [
            (_ordinals(index), join) for index, join in zip(indexes, is_joined, strict=True) if len(index)
        ]
        steps = np.arange(min(s.min() - join for s, join in spans), max(s.max() for s, _ in spans) + 1)
        if isinstance(indexes[0], pd.PeriodIndex):
            return pd.PeriodIndex.from_ordinals(steps, freq=indexes[0].freq)
        return pd.Index(steps)

    @cached_property
    def labels(self) -> list[str]:
        return short_labels(self.axis) if isinstance(self.axis, pd.PeriodIndex) else list(map(str, self.axis))

    def _positions(self, layer: Layer) -> np.ndarray:
        return _ordinals(_edges(layer)[0].index) - _ordinals(self.axis)[0]

    def along_axis(self, layer: Layer, joined: bool = False) -> np.ndarray:
        """Return edge × step: one row for a line and two for a band, with NaN where the layer has nothing."""
        edges, positions = _edges(layer), self._positions(layer)
        values = np.full((len(edges), len(self.axis)), np.nan)
        values[:, positions] = [edge.to_numpy(float) for edge in edges]
        if joined and np.isfinite(layer.joined_to).all():
            values[:, positions[0] - 1] = layer.joined_to
        return values

    @cached_property
    def drawn(self) -> list[tuple[Layer, np.ndarray]]:
        """The layers from back to front, each with the heights to draw. A bar has its foot and its top."""
        drawn, foot = [], np.zeros(len(self.axis))
        for layer in sorted(self.layers, key=lambda one: isinstance(one, Line) and one.style != "bars"):
            heights = self.along_axis(layer, joined=True)
            if isinstance(layer, Line) and layer.style == "bars":
                heights = np.array([foot, foot + heights[0]])
                foot = np.fmax(*heights)
            drawn.append((layer, heights))
        return drawn

    @cached_property
    def scale(self) -> dict[float, str]:
        """The grid lines and their labels. A very wide band runs off the top, so as not to flatten the lines."""
        tops = [(layer, np.fmax.reduce(heights, axis=None, initial=0)) for layer, heights in self.drawn]
        of_lines = max((top for layer, top in tops if isinstance(layer, Line)), default=0)
        highest = min(max(top for _, top in tops), 3 * of_lines or np.inf) or 1
        unit = 10 ** np.floor(np.log10(highest / 5))
        step = next(unit * size for size in (1, 2, 5, 10) if 5 * unit * size >= highest)
        values = step * np.arange(np.ceil(highest / step - 1e-9) + 1)
        return {value: f"{100 * value:.6g}%" if self.is_share else f"{value:,.10g}" for value in values}

    @cached_property
    def ticks(self) -> dict[int, str]:
        """At most twelve steps to label. A second line gives the year wherever it changes."""
        axis = self.axis
        if not isinstance(axis, pd.PeriodIndex):
            return {i: self.labels[i] for i in range(0, len(axis), -(-len(axis) // 12))}
        words = [label.split() for label in self.labels]
        if len(words[0]) == 3 and len(axis) <= 16:
            return {i: "{} {}\n{}".format(*words[i]) for i in range(0, len(axis), -(-len(axis) // 8))}
        months = axis.asfreq("M").asi8
        starts = np.flatnonzero(np.diff(months, prepend=months[0] - (len(words[0]) == 2)))
        every = next(n for n in (1, 2, 3, 6, 12, 24, 120) if len(starts) <= 12 * n or n == 120)
        chosen = [int(i) for i in starts if months[i] % every == 0]
        return {i: "\n".join(words[i][-2:][: 1 + (i == chosen[0] or months[i] % 12 == 0)]) for i in chosen}

    @cached_property
    def texts(self) -> dict[str, list[str]]:
        """By layer's name and step: the value as a reader sees it, or nothing."""
        columns: dict[str, list[str]] = {}
        for layer in self.layers:
            column = columns.setdefault(layer.name, [""] * len(self.axis))
            values = self.along_axis(layer).T.tolist()
            for i, position in enumerate(self._positions(layer).tolist()):
                if layer.texts is not None:
                    column[position] = layer.texts[i] or column[position]
                elif np.isfinite(values[position]).all():
                    column[position] = " to ".join(map(self.number, values[position]))
        return columns

    @cached_property
    def key(self) -> list[Layer]:
        """The first layer of each name."""
        return [next(layer for layer in self.layers if layer.name == name) for name in self.texts]

    @property
    def axis_header(self) -> str:
        return self.axis_name or ("Month" if self.axis.freqstr == "M" else "Week to")

    def series(self) -> list[tuple[str, Layer, list[float | None]]]:
        """Return each line, and the edges of the last band, for a chart in a spreadsheet or on a slide."""
        found: list[tuple[str, Layer, np.ndarray]] = []
        for layer in self.layers:
            if isinstance(layer, Line):
                # A value that the page does not give, such as the middle of a wide range, is no figure.
                is_given = [bool(text) for text in self.texts[layer.name]]
                found.append((layer.name, layer, np.where(is_given, self.along_axis(layer)[0], np.nan)))
        for band in [layer for layer in self.layers if isinstance(layer, Band)][-1:]:
            found += [
                (f"{band.name}, {end}", band, edge)
                for end, edge in zip(("low", "high"), self.along_axis(band), strict=True)
            ]
        return [
            (name, layer, [float(f"{value:.6g}") if np.isfinite(value) else None for value in values])
            for name, layer, values in found
        ]
