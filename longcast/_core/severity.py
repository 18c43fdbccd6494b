"""The severity table, and the share of its people expected at or above the threshold."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from longcast._core.errors import InputError, listing
from longcast._core.options import ParseOptions
from longcast._core.schemas import PERSON_ID
from longcast._core.seeds import DEFAULT_SEED, generator
from longcast._core.tables import SIMULATED, Column, Schema, TableReader, TableSource, is_simulated

_REMEDY = "Give the severity.csv that `longcast severity predict` wrote."
SEVERITY = Schema(
    "severity",
    (
        PERSON_ID,
        Column("probability", "number", remedy=_REMEDY),
        Column("threshold", "number", remedy=_REMEDY),
        Column("target_date", "date", remedy=_REMEDY),
        Column("available_date", "date", remedy=_REMEDY),
        Column("validation_people", "number", optional=True),
        SIMULATED,
    ),
)

MIN_PEOPLE = 10  # a share of fewer would say too much about each of them
DRAWS = 4000


@dataclass(frozen=True)
class SeverityShare:
    """Aggregates only. With too few people the shares and dates are None."""

    people: int
    threshold: float
    share: float | None = None
    lower_90: float | None = None
    upper_90: float | None = None
    first_target: date | None = None
    last_target: date | None = None
    not_yet_available: int = 0  # people left out, since their predictions came after the as-of date
    includes_model_error: bool = False
    simulated: bool = False
    notes: tuple[str, ...] = ()


def read_severity_share(
    source: TableSource,
    as_of: date | None = None,
    parsing: ParseOptions | None = None,
    seed: int = DEFAULT_SEED,
) -> SeverityShare:
    """Return the expected share, from each person's latest prediction that was available on `as_of`."""
    table = TableReader(source, SEVERITY, parsing)
    rows = table.read()
    _check(rows, table.name)
    known = rows if as_of is None else rows[rows["available_date"] <= pd.Timestamp(as_of)]
    latest = _latest(known, table.name)
    threshold, waiting = float(rows["threshold"].iloc[0]), rows["person_id"].nunique() - len(latest)
    if len(latest) < MIN_PEOPLE:
        return SeverityShare(len(latest), threshold, not_yet_available=waiting, notes=tuple(table.notes))
    chances = latest["probability"].to_numpy()
    validated = latest["validation_people"].min() if "validation_people" in latest else math.nan
    lower, upper = _interval(chances, validated, generator(seed, "severity share"))
    share = float(chances.mean())
    return SeverityShare(
        people=len(latest),
        threshold=threshold,
        share=share,
        lower_90=min(lower, share),
        upper_90=max(upper, share),
        first_target=latest["target_date"].min().date(),
        last_target=latest["target_date"].max().date(),
        not_yet_available=waiting,
        includes_model_error=not math.isnan(validated),
        simulated=is_simulated(latest),
        notes=tuple(table.notes),
    )


def _check(rows: pd.DataFrame, name: str) -> None:
    faults = {"probability": (~rows["probability"].between(0, 1), "between 0 and 1")}
    if "validation_people" in rows:
        faults["validation_people"] = (rows["validation_people"] < 1, "1 or more")
    for column, (bad, rule) in faults.items():
        if bad.any():
            raise InputError(f"{name}, row {bad.idxmax()}: {column} must be {rule}. Correct the cell.")
    if len(thresholds := sorted(rows["threshold"].unique())) > 1:
        raise InputError(
            f"{name} mixes the thresholds {listing(f'{value:g}' for value in thresholds)}. "
            "Keep the predictions for one version of the index."
        )


def _latest(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    key = ["person_id", "target_date", "available_date"]
    rows = rows.drop_duplicates().sort_values(key)
    if (repeated := rows.duplicated(key, keep=False)).any():
        raise InputError(
            f"{name}: rows {listing(sorted(rows.index[repeated][:2]))} are different predictions for one "
            "person and date. Keep one of them."
        )
    return rows.drop_duplicates("person_id", keep="last")


def _interval(chances: np.ndarray, validated: float, random: np.random.Generator) -> tuple[float, float]:
    """Return a 90% interval from each person's own luck, and an error in the log odds that they all share."""
    levels, counts = np.unique(chances.round(3), return_counts=True)
    levels = levels.clip(1e-4, 1 - 1e-4)
    # The standard error of a logistic intercept fitted to that many people like these.
    information = validated * np.average(levels * (1 - levels), weights=counts)
    error = 0.0 if math.isnan(validated) else information**-0.5
    log_odds = np.log(levels / (1 - levels)) + random.normal(0, error, (DRAWS, 1))
    shares = random.binomial(counts, (1 + np.tanh(log_odds / 2)) / 2).sum(axis=1) / len(chances)
    lower, upper = np.quantile(shares, [0.05, 0.95], method="inverted_cdf")
    return float(lower), float(upper)
