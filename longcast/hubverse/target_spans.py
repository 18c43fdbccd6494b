"""Hold forecasts of weeks or months to the sum of daily target data, and never to a single day."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._forecasting.evaluation.quantiles import group_numbers
from longcast.hubverse.read_forecasts import END, OBSERVED

UNIT_DAYS = {"day": 1, "week": 7, "month": 30.5}

# Words in hubs' names for targets. The lists are model-compiled.
_UNIT_WORDS = {"week": "wk|weeks?|weekly", "month": "months?|monthly", "day": "days?.ahead|daily"}
_RUNNING_TOTAL = "cum|cumul|cumulative"
_NO_COUNT = (
    "rates?|prop(ortion)?|pct|perc(ent(age)?)?|census|occupancy|occupied|beds|prevalence|mean|avg|average"
)
_KEYS_PER_SERIES = 1 << 20


def _says(target: str, words: str) -> bool:
    return bool(re.search(rf"(?i)(?<![a-z])({words})(?![a-z])", target))


def _named_unit(target: str) -> str | None:
    named = [unit for unit, words in _UNIT_WORDS.items() if _says(target, words)]
    return named[0] if len(named) == 1 else None


def _unit_of(keys: pd.DataFrame, target: str) -> str | None:
    """What the forecasts' name, dates and horizons show them to be for, if they do."""
    ends = keys[END]
    on_month_edges = ends.dt.is_month_end.all() or ends.dt.is_month_start.all()
    possible = ["day", "week", "month"] if on_month_edges else ["day", "week"]
    if named := _named_unit(target):
        return named if named in possible else None
    if {"reference_date", "horizon"} <= set(keys):
        reach, horizon = (ends - keys["reference_date"]).dt.days, keys["horizon"]
        if (reach == horizon).all() and horizon.any():
            return "day"
        # Hubs count horizons from 0 or from 1, and from any day of the first period.
        fits = [unit for unit in possible if ((reach / UNIT_DAYS[unit] - horizon).abs() <= 1.1).all()]
        if len(fits) == 1:
            return fits[0]
    return "day" if ends.dt.weekday.nunique() > 1 and not on_month_edges else None


def _ambiguous(target: str, reason: str, remedy: str) -> InputError:
    return InputError(
        f"The target data are daily, and for the target '{target}' {reason}. Pass {option('period')} day to "
        f"score against the value on each {END} alone, or {remedy}."
    )


def _check_summable(target: str, unit: str, values: np.ndarray, only_rise: bool, named: bool) -> None:
    by_period = f"give target data by {unit}"
    if _says(target, _NO_COUNT) or (values % 1).any():
        raise _ambiguous(target, "they look like rates or levels, which can't be summed", by_period)
    if named and _named_unit(target):
        remedy = "remove their column 'target' to have them summed"
        raise _ambiguous(target, f"each may already be a {unit}'s total", remedy)
    if only_rise:
        raise _ambiguous(target, "they only ever rise, like running totals", by_period)


def over_periods(
    keys: pd.DataFrame, outcomes: pd.DataFrame, shared: Sequence[str], unit: str | None
) -> np.ndarray | None:
    """One target's outcomes as sums of days, NaN where a day is missing. None where each row stands as it is."""
    target, columns = str(keys["target"].iloc[0]), [name for name in shared if name != END]
    if unit == "day" or outcomes.empty:
        return None
    both = pd.concat([outcomes[columns], keys[columns].astype(object)])
    series = _KEYS_PER_SERIES * (group_numbers(both, columns) if columns else np.zeros(len(both), int))
    places = series[: len(outcomes)] + outcomes[END].to_numpy("datetime64[D]").astype(int)
    order = np.argsort(places)
    places, values = places[order], outcomes[OBSERVED].to_numpy(float)[order]
    within = np.diff(places) < _KEYS_PER_SERIES // 2
    step = np.median(np.diff(places)[within]) if within.any() else np.inf
    unit = unit or _unit_of(keys, target)
    if step == 7 and (unit == "month" or (unit == "day" and keys[END].dt.weekday.nunique() > 1)):
        raise InputError(
            f"The forecasts of '{target}' are by {unit}, and the target data by week. Give target data by {unit}, "
            f"or correct {option('period')}."
        )
    if step >= 7 or unit == "day":
        return None
    changes = np.diff(values)[within]
    rises, falls = (changes > 0).sum(), (changes < 0).sum()
    if _says(target, _RUNNING_TOTAL):
        if falls >= 3 and falls > rises / 5:
            raise _ambiguous(target, "they often fall, unlike running totals", "give running totals")
        return None
    if unit is None:
        reason = "the forecasts don't show whether they are for days, weeks or months"
        raise _ambiguous(target, reason, f"{option('period')} week or month to sum the days")
    _check_summable(target, unit, values, rises >= 5 and falls <= rises // 30, "target" in shared)
    last = keys[END] + pd.offsets.MonthEnd(0) if unit == "month" else keys[END]
    days = last.dt.day.to_numpy() if unit == "month" else 7
    ends = series[len(outcomes) :] + last.to_numpy("datetime64[D]").astype(int)
    before, through = np.searchsorted(places, [ends - days, ends], "right")
    running = np.append(0, values.cumsum())
    return np.where(through - before == days, running[through] - running[before], np.nan)
