"""What was known at each visit, and the visit three months later."""

import numpy as np
import pandas as pd

from longcast._core.calendar import DAYS_PER_MONTH
from longcast._core.schemas import DAILY_MEASURES

HORIZON_DAYS = 91
HORIZON_SLACK_DAYS = 30
SURVEY_DAYS = 7
WEARABLE_DAYS = 28
MIN_WEARABLE_DAYS = 7
EARLIER_SCORE_DAYS = 365

KEY = ["person_id", "date"]


def _nearest(
    visits: pd.DataFrame, others: pd.DataFrame, *, shift: int, within: int, direction: str
) -> pd.DataFrame:
    """Return, for each visit, the person's row of `others` closest to `shift` days later; blank if there is none."""
    wanted = visits[["person_id"]].assign(day=visits["date"] + pd.Timedelta(days=shift)).sort_values("day")
    found = pd.merge_asof(
        wanted,
        others.sort_values("date"),
        left_on="day",
        right_on="date",
        by="person_id",
        direction=direction,
        tolerance=pd.Timedelta(days=within),
    )
    return found.set_axis(wanted.index).reindex(visits.index)


def symptoms_at(visits: pd.DataFrame, surveys: pd.DataFrame) -> pd.Series:
    """Return the latest survey of the week up to each visit, or None."""
    found = _nearest(visits, surveys, shift=0, within=SURVEY_DAYS, direction="backward")["symptoms"]
    return found.astype(object).where(found.notna(), None)


def wearable_means(visits: pd.DataFrame, daily: pd.DataFrame) -> pd.DataFrame:
    """Return means over the four weeks before each visit's day, where a week or more was recorded."""
    people = pd.Index(visits["person_id"].unique())

    def positions(frame: pd.DataFrame) -> np.ndarray:
        days = frame["date"].to_numpy("datetime64[D]").astype(np.int64)
        return (people.get_indexer(frame["person_id"]).astype(np.int64) << 32) + days

    recorded = positions(daily)
    order = recorded.argsort()
    first, last = recorded[order].searchsorted(positions(visits) - np.array([[WEARABLE_DAYS], [0]]))
    window = first[:, None] + np.arange(WEARABLE_DAYS)
    window[window >= last[:, None]] = len(daily)
    means = pd.DataFrame(np.nan, visits.index, list(DAILY_MEASURES))
    for name in means.columns.intersection(daily.columns):
        values = pd.DataFrame(np.append(daily[name].to_numpy(float)[order], np.nan)[window], visits.index)
        means[name] = values.mean(axis=1).where(values.count(axis=1) >= MIN_WEARABLE_DAYS)
    return means


def describe(scored: pd.DataFrame, people: pd.DataFrame, daily: pd.DataFrame) -> pd.DataFrame:
    """Return scored visits with their context. `people` is indexed by person: infection date and history."""
    visits = scored.sort_values(KEY, ignore_index=True).join(people, on="person_id")
    earlier = _nearest(
        visits, visits[[*KEY, "score"]], shift=-1, within=EARLIER_SCORE_DAYS - 1, direction="backward"
    )
    days_since = (visits["date"] - visits.pop("infection_date")).dt.days
    return visits.assign(
        earlier_score=earlier["score"],
        months_since_infection=days_since.where(days_since >= 0) / DAYS_PER_MONTH,
        **wearable_means(visits, daily),
    )


def paired(visits: pd.DataFrame) -> pd.DataFrame:
    """Return the visits that have another three months later, with its `next_date` and `next_score`."""
    later = _nearest(
        visits, visits[[*KEY, "score"]], shift=HORIZON_DAYS, within=HORIZON_SLACK_DAYS, direction="nearest"
    )
    pairs = visits.assign(next_date=later["date"], next_score=later["score"])
    return pairs.dropna(subset="next_score").reset_index(drop=True)
