"""The forecast of each location."""

import numpy as np

from longcast._forecasting.forecast import LEVELS, TARGETS
from longcast.pipeline.run import ForecastRun
from longcast.reports.forecast.summary import range_cells, span, total_points
from longcast.reports.formatting import counted, whole
from longcast.reports.page import Block, Folded, Section, Table
from longcast.reports.series import FAN_LEVELS

MAX_OPEN_ROWS, MAX_CHARTS = 24, 24
WIDTH, HEIGHT = 200, 70
SPARKLINE_PERIODS = 18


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
    return Section("By location", blocks)
