"""The morning's list."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from longcast._core import schemas
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._individual.study import Study
from longcast._individual.triage.days import (
    devices_of,
    has_readings,
    in_case_blocks,
    people_with_readings,
    reported_days,
)
from longcast._individual.triage.features import NAMES, Deviations
from longcast._individual.triage.histories import SPARSE_NIGHTS, days_of, histories, tally
from longcast._individual.triage.model import TriageModel
from longcast._individual.triage.settings import DETECTION_DAYS, HISTORY_DAYS


@dataclass(frozen=True)
class DailyRanking:
    ranking: pd.DataFrame
    left_out: pd.DataFrame


def rank(study: Study, model: TriageModel, morning: date, tests: int) -> DailyRanking:
    day = np.datetime64(morning, "D")
    reported, devices = reported_days(study, day - HISTORY_DAYS, day - 1), devices_of(study)
    wearers = [people_with_readings(study)] if has_readings(study) else []
    people = reported.people.append([devices.index, *wearers]).unique()
    found = histories(study, reported, devices, people, np.full(len(people), day), model.settings)
    reasons = found.reasons(model.settings.cohort)
    scored = np.flatnonzero(reasons == "")
    if not len(scored):
        sparse = (found.faults == SPARSE_NIGHTS).any()
        raise InputError(
            f"Nobody can be scored on {morning}: {tally(reasons) or 'the study has no people'}. "
            + ("Train with a lower minimum, or add a daily table. " if sparse else "")
            + f"Check {option('date')}, and that the study's data reach up to it."
        )
    blocks = in_case_blocks(lambda cases: _scored(model, found.values[scored[cases]]), len(scored))
    rows = pd.concat(blocks, ignore_index=True)
    rows.insert(0, "person_id", people[scored])
    # Ties go by a lot that is drawn anew each day, so that early identifiers get no more than their share.
    lot = pd.util.hash_array(
        rows["person_id"].to_numpy(), hash_key=f"{morning.isoformat():16}", categorize=False
    )
    rows = rows.iloc[np.lexsort((lot, -rows.pop("log_odds")))].reset_index(drop=True)
    rows.insert(0, "rank", rows.index + 1)
    rows.insert(3, "selected", rows["rank"] <= tests)
    rows["recent_positive"] = _recent_positives(study, day).reindex(rows["person_id"]).to_numpy()
    left_out = pd.DataFrame({"person_id": people, "reason": reasons})[reasons != ""]
    return DailyRanking(rows, left_out.sort_values("person_id", ignore_index=True))


def _scored(model: TriageModel, values: np.ndarray) -> pd.DataFrame:
    features = Deviations(values).features(model.window)
    log_odds = model.log_odds(features)
    return pd.DataFrame(
        {
            "log_odds": log_odds,
            "score": np.exp(-np.logaddexp(0, -log_odds)).round(9),
            "resting_hr_change": features[:, NAMES.index("resting_hr_delta_mean")].round(1),
            "steps_change": features[:, NAMES.index("steps_delta_mean")].round(),
            "recent_days": np.isfinite(values[..., days_of(model.window)]).any(axis=1).sum(axis=1),
        }
    )


def _recent_positives(study: Study, day: np.datetime64) -> pd.Series:
    """Return the date of each person's last positive test, if it lies in the detection period."""
    if not study.has(schemas.TESTS):
        return pd.Series(dtype="datetime64[ns]")
    # This morning's tests may be listed already, without results.
    *columns, result = schemas.TESTS.columns
    tests = study.read(
        replace(schemas.TESTS, columns=(*columns, replace(result, blanks=True))), may_be_empty=True
    )
    recent = tests["test_date"].between(day - DETECTION_DAYS, day - 1) & tests["result"].fillna(False)
    return tests[recent].groupby("person_id")["test_date"].max()
