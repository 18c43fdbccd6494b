"""What waiting lists and caseloads share: the day that they were counted, and the areas that they cover."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import listing
from longcast._core.notices import Notices
from longcast._forecasting.evaluation.quantiles import DECIMALS
from longcast._forecasting.forecast import Forecast, quantiles_of
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area, Figures, rolled_up
from longcast.planning.inputs import PlanningInputs


def periods_ahead(run: ForecastRun, inputs: PlanningInputs) -> pd.PeriodIndex:
    """Return the forecast's periods from the boundary nearest to the count, which holds earlier diagnoses."""
    day = inputs.counted_on or run.now
    halfway = day + timedelta(days=calendar.period_days(run.options.period) // 2)
    periods = run.primary_forecast.periods
    return periods[calendar.last_days(periods) > np.datetime64(halfway)]


def can_be_worked_out(
    what: str, areas: Collection[Area], run: ForecastRun, inputs: PlanningInputs, notices: Notices
) -> bool:
    """Return whether any of the areas can have a `what`, and say what keeps the others from it."""
    if not areas:
        return False
    if periods_ahead(run, inputs).empty:
        notices.problem(
            f"There is no {what}, since the forecast ends too soon after today's count. Raise {option('horizon')}."
        )
        return False
    if failed := [area.name for area in areas if area.lacking(run.primary_forecast)]:
        notices.problem(
            f"There is no {what} for {listing(failed, 5)}, or for a sum with them: a forecast is missing."
        )
    if absent := set(inputs.geography.locations).difference(*(area.members for area in areas)):
        notices.note(
            f"Nothing was given to work out a {what} for {listing(sorted(absent), 5)}, so no sum with them is shown."
        )
    return len(failed) < len(areas)


def quantiles(paths: np.ndarray, *levels: float) -> np.ndarray:
    """Turn area × period × draw into level × area × period."""
    return np.moveaxis(quantiles_of(paths.swapaxes(1, 2), levels), -1, 0)


def ranges(name: str, paths: np.ndarray) -> Figures:
    """Return the columns for a figure's median and 90% range."""
    names = (f"{name}_{point}" for point in ("median", "lower_90", "upper_90"))
    return dict(zip(names, quantiles(paths, 0.5, 0.05, 0.95), strict=True))


def area_table(
    areas: Collection[Area],
    inputs: PlanningInputs,
    forecast: Forecast,
    periods: pd.PeriodIndex,
    work: Callable[[Sequence[Area]], Figures],
    columns_of: Callable[[Figures], Figures],
    largest: Collection[str] = (),
) -> tuple[pd.DataFrame, Figures | None]:
    """Tabulate `work` by period, for the areas that were forecast and then for the groups that they fill.

    Also return its figures for all locations together, if those have a sum.
    """
    geography, units = inputs.geography, [area for area in areas if not area.lacking(forecast)]
    # If an area's counts have gone, the rest together must not pass for all.
    groups = geography.groups if len(units) == len(areas) else geography.regions
    done: list[Area] = []
    parts, whole = defaultdict(list), None
    for batch, figures in rolled_up(units, groups, work, largest):
        done += batch
        whole = figures if list(batch) == [geography.whole] else whole
        for name, values in columns_of(figures).items():
            parts[name].append(np.broadcast_to(values, (len(batch), len(periods))))
    keys = {
        "level": np.repeat([area.level for area in done], len(periods)),
        "location": np.repeat([area.name for area in done], len(periods)),
        "target_end_date": np.tile(calendar.last_days(periods).astype("datetime64[ns]"), len(done)),
    }
    columns = {
        name: np.concatenate(rows, dtype=float).ravel().round(DECIMALS) for name, rows in parts.items()
    }
    return pd.DataFrame(keys | columns), whole
