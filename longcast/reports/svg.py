"""A `Plot` as inline SVG. Positions are percentages, so that one drawing fits a desk, a phone and paper."""

from collections.abc import Iterator
from html import escape

import numpy as np

from longcast.reports.plots import Band, Layer, Line, Plot


def _runs(known: np.ndarray) -> list[np.ndarray]:
    """Split the steps that have a value at each gap."""
    steps = np.flatnonzero(known)
    return np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1) if len(steps) else []


def _points(x: np.ndarray, y: np.ndarray) -> str:
    return " ".join(f"{a:.2f},{b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))


def _shapes(layer: Layer, x: np.ndarray, y: np.ndarray, width: float) -> Iterator[str]:
    """Yield a layer's shapes in a box of 100 by 100. `y` is edge × step, and `width` is one step's."""
    for run in _runs(np.isfinite(y).all(axis=0)):
        across, down = x[run], y[:, run]
        if len(run) == 1 or (isinstance(layer, Line) and layer.style == "step"):
            reach = width / (2 if isinstance(layer, Line) and layer.style == "step" else 6)
            edges = np.ravel([across - reach, across + reach], order="F"), np.repeat(down, 2, axis=1)
        else:
            edges = across, down
        if isinstance(layer, Band):
            outline = f"{_points(edges[0], edges[1][0])} {_points(edges[0][::-1], edges[1][1][::-1])}"
            yield f'<polygon fill="{layer.color}" opacity="{layer.opacity}" points="{outline}"/>'
        elif layer.style == "bars":
            for middle, foot, top in zip(across, *down, strict=True):
                box = f'x="{middle - 0.33 * width:.2f}" width="{0.66 * width:.2f}" y="{top:.1f}"'
                yield f'<rect fill="{layer.color}" {box} height="{foot - top:.1f}"/>'
        elif layer.style in ("points", "rings"):
            # Round caps on strokes of no length stay round however the box is stretched.
            dots = "".join(f"M{a:.2f} {b:.1f}h0" for a, b in zip(across, down[0], strict=True))
            yield f'<path class="dot" stroke="{layer.color}" d="{dots}"/>'
            if layer.style == "rings":
                yield f'<path class="hole" d="{dots}"/>'
        else:
            points = _points(edges[0], edges[1][0])
            yield f'<polyline class="{layer.style}" stroke="{layer.color}" points="{points}"/>'


def svg(plot: Plot) -> str:
    """Draw the plot, with a strip over each step that gives its values on hover."""
    width, top = 100 / len(plot.axis), max(plot.scale)
    x = (np.arange(len(plot.axis)) + 0.5) * width
    margin = 10 + 7 * max(map(len, plot.scale.values()))
    parts = [
        f'<div class="plot" style="padding-left:{margin}px;--height:{plot.height}px">'
        f'<svg role="img" aria-label="{escape(plot.title or plot.caption)}">'
    ]
    for value, label in plot.scale.items():
        y = f"{100 - 100 * value / top:.1f}%"
        parts.append(
            f'<line x2="100%" y1="{y}" y2="{y}"/><text class="y" x="-7" y="{y}" dy="4">{label}</text>'
        )
    # A phone has room for every other label, and keeps those with a year.
    kept = max((n for n, label in enumerate(plot.ticks.values()) if "\n" in label), default=0)
    for n, (step, label) in enumerate(plot.ticks.items()):
        kind = "x minor" if len(plot.ticks) > 6 and (n - kept) % 2 else "x"
        for row, words in enumerate(label.split("\n")):
            parts.append(
                f'<text class="{kind}" x="{x[step]:.2f}%" y="100%" dy="{17 + 13 * row}">{words}</text>'
            )
    if plot.axis_name:
        parts.append(f'<text class="x" x="50%" y="100%" dy="31">{escape(plot.axis_name)}</text>')
    parts.append('<svg viewBox="0 -3 100 106" y="-3%" height="106%" preserveAspectRatio="none">')
    for layer, heights in plot.drawn:
        parts += _shapes(layer, x, 100 - 100 * heights / top, width)
    for step, label in enumerate(plot.labels):
        if values := [f"{name}: {texts[step]}" for name, texts in plot.texts.items() if texts[step]]:
            strip = f'class="hover" x="{step * width:.2f}" width="{width:.2f}" height="100"'
            parts.append(f"<rect {strip}><title>{escape(chr(10).join([label, *values]))}</title></rect>")
    return "".join([*parts, "</svg></svg></div>"])
