"""What per-person risks add to the forecast. Only means over many people appear."""

import numpy as np
import pandas as pd

from longcast._core.counts import ALL
from longcast.reports.charts import GREEN
from longcast.reports.forecast.summary import RANGE_HEADERS
from longcast.reports.forecast.view import RunView
from longcast.reports.formatting import percent, whole
from longcast.reports.page import Block, Section, Table
from longcast.reports.plots import Band, Layer, Line, Plot
from longcast.reports.series import recent

MIN_PEOPLE = 11  # the mean of fewer people says too much about each
TITLE = "Risk from wearables"


def section(view: RunView) -> Section | None:
    run = view.run
    trend = run.panel.risks.get(ALL)
    if trend is None:
        return None
    if trend.samples is None:
        return Section(
            TITLE, ["Too few people had a risk available by then, so risks did not enter the forecast."]
        )
    periods = pd.period_range(run.panel.counts.periods[0], periods=len(trend.people))
    means = recent(pd.Series(np.where(trend.people >= MIN_PEOPLE, trend.mean_risk, np.nan), periods)).dropna()
    use = (
        "so only the change in their risk over time is used"
        if run.without_risk
        else "yet with no diagnoses to learn from, they set the level too, which may be far off"
    )
    blocks: list[Block] = [
        f"The forecast uses the predicted risks of {whole(trend.people.sum())} infections among wearers. "
        f"Wearers are no random sample, and a predicted case is not a diagnosis, {use}."
    ]
    title = TITLE
    if run.without_risk and view.whole:
        pairs = {"With risks": run.primary_forecast, "Without": run.without_risk}
        rows = [[name, *view.cells(forecast.summed)] for name, forecast in pairs.items()]
        blocks.append(Table(["Forecast", *RANGE_HEADERS], rows, f"The figure {view.span}.", strong=[0]))
        move = (
            "leaves the forecast at"
            if rows[0][1] == rows[1][1]
            else f"moves the forecast from {rows[1][1]} to"
        )
        title = f"{TITLE} {move} {rows[0][1]}"
    if means.empty:
        return Section(title, [*blocks, f"No {run.period} has enough people to show its mean risk."])
    people = pd.Series(trend.people, periods)[means.index]
    points = np.quantile(trend.samples[:, periods.get_indexer(means.index)], [0.05, 0.5, 0.95], axis=0)
    lower, middle, upper = (pd.Series(values, means.index) for values in points)
    texts = [f"{percent(mean)} ({whole(people[period])} people)" for period, mean in means.items()]
    layers: list[Layer] = [
        Line("Mean risk", means, style="points", texts=texts),
        Line("Estimated share affected", middle, GREEN),
        Band("90% range", lower, upper, GREEN),
    ]
    caption = (
        f"Wearers’ risk by {run.period} of infection. Each point rests on {whole(people.min())} to "
        f"{whole(people.max())} people; {run.period}s with fewer than {MIN_PEOPLE} are not shown."
    )
    return Section(title, [*blocks, Plot(caption, layers, number=percent, is_share=True, height=190)])
