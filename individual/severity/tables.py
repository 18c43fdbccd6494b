"""A study's tables, checked and joined into one row for each scored visit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from longcast._core import schemas
from longcast._core.errors import InputError, listing
from longcast._core.tables import Schema
from longcast._core.tables.schema import Kind
from longcast._individual.severity.history import read_people
from longcast._individual.severity.index import INDEXES, Index
from longcast._individual.severity.surveys import read_surveys
from longcast._individual.severity.visits import KEY, describe, symptoms_at
from longcast._individual.study import Study


def read_visits(study: Study, index: Index, history: Mapping[str, Kind]) -> tuple[pd.DataFrame, list[str]]:
    """Return the described visits, and everyone in the study, with a scored visit or without."""
    visits, people = _scored(study, index), read_people(study, history)
    everyone = sorted({*visits["person_id"], *people.index})
    if unscored := int(visits["score"].isna().sum()):
        study.notices.note(f"Left out: {unscored:,} visits with neither a pasc_score nor a survey.")
    visits = visits.dropna(subset="score")
    if visits.empty:
        raise InputError(
            f"No visit in {study.name} has a score. Give the visits a pasc_score column, "
            "or add a symptoms table with surveys from the week up to each visit."
        )
    daily = _daily(study)
    for name, ids in [("participants", people.index), ("daily", daily["person_id"])]:
        _check_shared(study, name, visits["person_id"], ids)
    return describe(visits, people, daily), everyone


def _check_shared(study: Study, name: str, visitors: pd.Series, others: pd.Series | pd.Index) -> None:
    absent = visitors[~visitors.isin(others)].nunique() if len(others) else 0
    if absent == visitors.nunique():
        raise InputError(
            f"{study.name}: no person_id of the visits is in the {name} table. "
            "Write them alike, leading zeros included."
        )
    if absent:
        study.notices.note(f"{absent:,} of the people with visits are not in the {name} table.")


def _one_a_day(study: Study, schema: Schema) -> pd.DataFrame:
    rows = study.read(Schema(schema.name, schema.columns))
    if rows.duplicated(KEY).any():
        rows = rows.drop_duplicates()
        clashes = rows[rows.duplicated(KEY, keep=False)].sort_values(KEY, kind="stable")
        if len(clashes):
            raise InputError(
                f"{study.table(schema).name}: rows {listing(clashes.index[:2])} are for one person and day, "
                "and differ. Keep one of them."
            )
    return rows


def _scored(study: Study, index: Index) -> pd.DataFrame:
    """Return the visits with their scores.

    A recorded score stands. Others are summed from a survey; without visits, each survey is one.
    """
    if not study.has(schemas.VISITS) and study.has(schemas.SYMPTOMS):
        surveys = read_surveys(study, index, for_scoring=True)
        return surveys.assign(score=_summed(surveys["symptoms"], index))
    visits = _one_a_day(study, schemas.VISITS).reindex(columns=[*KEY, "pasc_score"])
    recorded = visits.pop("pasc_score")
    visits["symptoms"] = symptoms_at(visits, read_surveys(study, index, for_scoring=recorded.isna().any()))
    agreement = {
        year: (_summed(visits["symptoms"], other) == recorded).sum() for year, other in INDEXES.items()
    }
    compared = (recorded.notna() & visits["symptoms"].notna()).sum()
    followed = max(agreement, key=agreement.__getitem__)
    if agreement[followed] >= 0.9 * compared > agreement[index.year]:
        study.notices.note(
            f"pasc_score follows the {followed} index, so the {index.year} index is summed from the symptoms."
        )
        recorded = recorded * np.nan
    elif differing := compared - agreement[index.year]:
        study.notices.note(f"At {differing:,} visits pasc_score differs from the symptoms' sum, and is kept.")
    if (bad := (recorded < 0) | (recorded > index.maximum)).any():
        raise InputError(
            f"{study.table(schemas.VISITS).name}, row {bad.idxmax()}: pasc_score must be from 0 to "
            f"{index.maximum} on the {index.year} index. Correct the cell, or leave it blank."
        )
    return visits.assign(score=recorded.fillna(_summed(visits["symptoms"], index)))


def _summed(surveys: pd.Series, index: Index) -> pd.Series:
    return surveys.map(index.score, na_action="ignore").astype(float)


def _daily(study: Study) -> pd.DataFrame:
    if not study.has(schemas.DAILY):
        study.notices.note("There is no daily table, so no wearable data are used.")
        return pd.DataFrame({"person_id": pd.Series(dtype=object), "date": pd.Series(dtype="datetime64[ns]")})
    daily = _one_a_day(study, schemas.DAILY)
    for name in daily.columns.intersection(schemas.DAILY_MEASURES):
        lowest, highest = schemas.PLAUSIBLE[name]
        lowest = max(lowest, 1)  # devices write 0 steps for a day on which they were not worn
        if (bad := (daily[name] < lowest) | (daily[name] > highest)).any():
            study.notices.note(
                f"daily: {bad.sum():,} values of {name} outside {lowest}–{highest:,} are unused."
            )
            daily[name] = daily[name].mask(bad)
    return daily
