"""The day, week or month that each forecast is for."""

import pandas as pd

from longcast._core.calendar import DAYS_PER_MONTH
from longcast._core.errors import InputError, listing
from longcast._core.names import says
from longcast._core.notices import Notices
from longcast.hubverse.layout import END

UNIT_DAYS = {"day": 1, "week": 7, "month": DAYS_PER_MONTH}
# Words in hubs' names for targets. The lists are model-compiled.
_UNIT_WORDS = {"week": "wk|weeks?|weekly", "month": "months?|monthly", "day": "days?.ahead|daily"}


def named_unit(target: str) -> str | None:
    named = [unit for unit, words in _UNIT_WORDS.items() if says(target, words)]
    return named[0] if len(named) == 1 else None


def period_of(keys: pd.DataFrame, *, daily_outcomes: bool = True) -> str | None:
    """Tell what one target's forecasts are for from their name, dates and horizons; None if these leave it open.

    Without `daily_outcomes` to choose among, the dates alone decide between weeks and months.
    """
    ends = keys[END]
    on_month_edges = ends.dt.is_month_end.all() or ends.dt.is_month_start.all()
    possible = ["day", "week", "month"] if on_month_edges else ["day", "week"]
    if len(keys) and (named := named_unit(str(keys["target"].iloc[0]))):
        return named if named in possible else None
    if {"reference_date", "horizon"} <= set(keys):
        reach, horizon = (ends - keys["reference_date"]).dt.days, keys["horizon"]
        misfits = {unit: (reach / UNIT_DAYS[unit] - horizon).abs().max() for unit in possible}
        exact = [unit for unit in possible if misfits[unit] == 0]
        # Hubs count horizons from 0 or from 1, and from any day of the first period.
        fits = exact or [unit for unit in possible if misfits[unit] <= 1.1]
        if len(fits) == 1:
            return fits[0]
    if ends.dt.weekday.nunique() > 1 and not on_month_edges:
        return "day"
    return None if daily_outcomes else possible[-1]


def with_end_dates(keys: pd.DataFrame, unit: str | None) -> pd.DataFrame:
    """Fill in `target_end_date` where it follows from the reference date and the horizon."""
    if unit is None or not {"reference_date", "horizon"} <= set(keys):
        return keys
    start, steps = keys["reference_date"], keys["horizon"]
    ends = keys[END].copy() if END in keys else pd.Series(pd.NaT, keys.index, start.dtype)
    for step in steps[ends.isna()].dropna().unique():
        if step % 1 or abs(step) > 1000:
            raise InputError(f"A horizon of {step:g} names no {unit}. Add a column {END}.")
        rows = ends.isna() & (steps == step)
        later = start[rows] + pd.DateOffset(**{f"{unit}s": int(step)})
        ends[rows] = later + pd.offsets.MonthEnd(0) if unit == "month" else later
    return keys.assign(**{END: ends})


def with_shared_horizons(keys: pd.DataFrame, notices: Notices) -> pd.DataFrame:
    """Renumber each model's horizons as the most active model's, where their dates show that they differ."""
    dates = ["target", "reference_date", END]
    if not {"horizon", *dates} <= set(keys):
        return keys
    used = keys[["model_id", *dates, "horizon"]].drop_duplicates().dropna()
    if used.empty:
        return keys
    usual = used[used["model_id"] == used["model_id"].mode()[0]].drop_duplicates(dates).set_index(dates)
    differences = used.join(usual["horizon"].rename("usual"), dates)["usual"] - used["horizon"]
    shifts = differences.groupby(used["model_id"], observed=True).quantile(0.5, "nearest").fillna(0)
    if shifts.any():
        notices.note(
            f"The horizons of {listing(shifts.index[shifts != 0])} were renumbered to match the others'."
        )
        keys = keys.assign(horizon=keys["horizon"] + shifts.reindex(keys["model_id"]).to_numpy())
    if keys["horizon"].isna().any():
        stated = keys.groupby(dates, observed=True)["horizon"].transform("first")
        keys = keys.assign(horizon=keys["horizon"].fillna(stated))
    return keys
