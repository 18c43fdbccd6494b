"""The forecast of each location."""

import numpy as np
import pandas as pd

from longcast._forecasting.forecast import LEVELS, TARGETS, quantiles_of
from longcast.pipeline.run import ForecastRun
from longcast.reports.forecast.summary import range_cells, span, total_points
from longcast.reports.formatting import counted, whole
from longcast.reports.page import Block, Folded, Section, Sparkline, Sparklines, Table
from longcast.reports.series import FAN_LEVELS, recent, short_label

MAX_OPEN_ROWS, MAX_CHARTS = 24, 24
WIDTH, HEIGHT = 200, 70
SPARKLINE_PERIODS = 18


def _round_up(value: float) -> float:
    step = max(1, 10 ** np.floor(np.log10(value)) / 2)
    return float(np.ceil(value / step) * step)


def _sparkline(
    name: str, subtitle: str, observed: pd.Series, paths: np.ndarray, periods: pd.PeriodIndex
) -> Sparkline:
    past = recent(observed.reindex(pd.period_range(end=periods[0] - 1, periods=SPARKLINE_PERIODS)))
    lower, median, upper = quantiles_of(paths, (0.05, 0.5, 0.95)).T
    top = _round_up(np.nanmax([*past, *upper, 1]))
    across = np.linspace(0, WIDTH, len(past) + len(periods))

    def points(positions: np.ndarray, values: np.ndarray) -> str:
        return " ".join(
            f"{x:.0f},{HEIGHT * (1 - y / top):.1f}" for x, y in zip(positions, values, strict=True)
        )

    known = np.flatnonzero(past.notna())
    stretches = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    ahead = across[len(past) :]
    return Sparkline(
        name,
        subtitle,
        [points(across[stretch], past.to_numpy()[stretch]) for stretch in stretches],
        points(ahead, median),
        f"{points(ahead, lower)} {points(ahead[::-1], upper[::-1])}",
        whole(top),
        short_label(past.index[0]),
        short_label(periods[-1]),
    )


def section(run: ForecastRun) -> Section | None:
    forecast = run.primary_forecast
    if len(run.panel.counts.locations) < 2:
        return None
    horizon, names = run.panel.horizon, forecast.locations
    totals = forecast.quantiles[: len(names), TARGETS.index("total"), -1][:, np.isin(LEVELS, FAN_LEVELS)]
    before = run.previous_total
    largest_first = np.argsort(-totals[:, 2], kind="stable")

    def row(name: str, earlier: float, points: np.ndarray) -> list[str]:
        median, _, ninety = range_cells(points)
        return [name, whole(earlier), median, ninety]

    rows = [row(names[i], before.iloc[i], totals[i]) for i in largest_first]
    headers = ["Location", f"Last {counted(horizon, run.period)}", "Expected", "90% range"]
    together = row("Together", before.sum(skipna=False), total_points(forecast.summed))
    caption = (
        f"The total {span(run)}. The range for all together allows for locations rising and falling at once."
    )
    blocks: list[Block] = [Table(headers, [together, *rows[:MAX_OPEN_ROWS]], caption, strong=[0])]
    if rest := rows[MAX_OPEN_ROWS:]:
        blocks.append(Folded(f"The other {counted(len(rest), 'location')}", [Table(headers, sorted(rest))]))
    lines = [
        _sparkline(
            name,
            f"about {median} in all",
            run.observed[name],
            forecast.by_location[name],
            forecast.periods,
        )
        for name, _, median, _ in rows[:MAX_CHARTS]
    ]
    which = f"The {MAX_CHARTS} largest locations" if len(names) > MAX_CHARTS else "Each location"
    blocks += [f"{which} per {run.period}, on its own scale, with the 90% range:", Sparklines(lines)]
    return Section("By location", blocks)
