"""What waiting lists and caseloads share: the day that they were counted, and the areas that they cover."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import listing
from longcast._core.notices import Notices
from longcast._forecasting.evaluation.quantiles import DECIMALS
from longcast._forecasting.forecast import Forecast
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area
from longcast.planning.inputs import PlanningInputs


def periods_ahead(run: ForecastRun, inputs: PlanningInputs) -> pd.PeriodIndex:
    """From the start of a period nearest to the count. Earlier diagnoses are in that count already."""
    day = inputs.counted_on or run.now
    halfway = day + timedelta(days=calendar.period_days(run.options.period) // 2)
    periods = run.primary_forecast.periods
    return periods[calendar.last_days(periods) > np.datetime64(halfway)]


def units_and_groups(
    areas: Collection[Area], inputs: PlanningInputs, forecast: Forecast
) -> tuple[list[Area], Sequence[Area]]:
    """If an area's counts have gone, the rest together must not pass for all."""
    units = [area for area in areas if not area.lacking(forecast)]
    return units, inputs.geography.groups if len(units) == len(areas) else inputs.geography.regions


def can_be_worked_out(
    what: str, areas: Sequence[Area], run: ForecastRun, inputs: PlanningInputs, notices: Notices
) -> bool:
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


def area_table(columns: Mapping[Area, Mapping[str, np.ndarray]], periods: pd.PeriodIndex) -> pd.DataFrame:
    keys = {
        "level": np.repeat([area.level for area in columns], len(periods)),
        "location": np.repeat([area.name for area in columns], len(periods)),
        "target_end_date": np.tile(calendar.last_days(periods).astype("datetime64[ns]"), len(columns)),
    }
    figures = {
        name: np.concatenate([each[name] for each in columns.values()]).round(DECIMALS)
        for name in next(iter(columns.values()))
    }
    return pd.DataFrame(keys | figures)
