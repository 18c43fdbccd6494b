"""Recorded figures as a reader sees them, marked where they are not exact."""

import numpy as np
import pandas as pd

from longcast.pipeline.recorded import Bounded
from longcast.reports.charts import INK
from longcast.reports.formatting import fixed, significant
from longcast.reports.plots import Layer, Line

MAX_VAGUENESS = 0.15  # the distance between a figure's bounds, as a share of it


def is_vague(record: Bounded) -> np.ndarray:
    """Return where the bounds are too far apart for the value between them to stand alone."""
    return np.isfinite(record.upper) & (record.upper - record.lower > MAX_VAGUENESS * record.value)


def recorded_text(value: float, lower: float, upper: float, decimals: int | None = 0) -> str:
    """Show a figure as '412' or, if it is not exact, as '<11', '412–421' or '412+'. None: any decimals."""
    low, middle, high = (
        significant(x) if decimals is None else fixed(x, decimals) for x in (lower, value, upper)
    )
    if np.isnan(value) or low == high:
        return middle
    if np.isinf(upper):
        return f"{low}+"
    return f"<{upper + 1:,.0f}" if lower <= 1 and decimals == 0 else f"{low}–{high}"


def recorded_layers(
    name: str, periods: pd.PeriodIndex, record: Bounded, decimals: int | None, color: str = INK
) -> list[Layer]:
    """Return a line, with a ring on each figure that is known only within a wide range."""
    values, vague = pd.Series(record.value, periods), is_vague(record)
    rows = np.transpose(record).tolist()
    texts = np.array(
        [
            recorded_text(value, lower, upper, decimals) if np.isfinite(value) else ""
            for value, lower, upper in rows
        ]
    )
    layers: list[Layer] = [Line(name, values, color, texts=np.where(vague, "", texts).tolist())]
    if vague.any():
        layers.append(Line("Suppressed or masked", values[vague], color, "rings", texts[vague].tolist()))
    return layers
