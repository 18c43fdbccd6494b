"""The 60 days before a test or a morning, and whether there are enough of them to judge by."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core.errors import InputError
from longcast._individual.study import Study
from longcast._individual.triage.days import DailySignals, computed_days, has_readings
from longcast._individual.triage.settings import (
    DETECTION_DAYS,
    HISTORY_DAYS,
    Cohort,
    FeatureWindow,
    TriageSettings,
)

MIN_COVERAGE = 0.5
BASELINE = slice(0, HISTORY_DAYS - DETECTION_DAYS)
DETECTION = slice(HISTORY_DAYS - DETECTION_DAYS, HISTORY_DAYS)

REASONS = (
    "",
    f"no usable day in the {HISTORY_DAYS} days before",
    f"data on under half of the baseline (days −{HISTORY_DAYS} to −{DETECTION_DAYS + 1})",
    f"data on under half of the last {DETECTION_DAYS} days",
    "no data in the days that the features summarise",
    "too few readings in every night for their device (`triage train --min-readings` sets the minimum)",
    "outside the cohort",
)
USABLE, NO_DATA, SHORT_BASELINE, SHORT_DETECTION, EMPTY_WINDOW, SPARSE_NIGHTS, OUTSIDE_COHORT = range(
    len(REASONS)
)


def days_of(window: FeatureWindow) -> slice:
    return slice(HISTORY_DAYS - window.start, HISTORY_DAYS - window.end + 1)


@dataclass(frozen=True)
class Histories:
    values: np.ndarray  # case × (resting heart rate, steps) × day, oldest first
    high_frequency: np.ndarray  # from raw readings, and not from the device's daily values
    fitbit: np.ndarray
    faults: np.ndarray  # positions in REASONS

    def __getitem__(self, cases: np.ndarray) -> "Histories":
        return Histories(*(column[cases] for column in vars(self).values()))

    def in_cohort(self, cohort: Cohort) -> np.ndarray:
        if cohort == "all":
            return np.ones(len(self.values), bool)
        return self.high_frequency & (self.fitbit | (cohort == "high-frequency"))

    def reasons(self, cohort: Cohort) -> np.ndarray:
        """Return why each case can't be used, or an empty text."""
        outside = (self.faults == USABLE) & ~self.in_cohort(cohort)
        return np.array(REASONS, object)[np.where(outside, OUTSIDE_COHORT, self.faults)]


def histories(
    study: Study,
    reported: DailySignals,
    devices: pd.Series,
    people: pd.Index,
    dates: np.ndarray,
    settings: TriageSettings,
) -> Histories:
    """Gather each case's 60 days: from raw readings where they cover enough, and else the device's daily values.

    The two resting rates are different measures, so one history never mixes them.
    """
    values, high_frequency = reported.before(people, dates), np.zeros(len(people), bool)
    makers = devices.reindex(people, fill_value="")
    if not has_readings(study):
        _require_signals(study, [reported], settings)
        return Histories(values, high_frequency, (makers == "fitbit").to_numpy(), _faults(values, settings))
    days, too_sparse = computed_days(study, makers[~people.duplicated()], settings.min_readings)
    if too_sparse.empty:
        _require_signals(study, [reported, days], settings)
    computed = days.before(people, dates)
    computed[:, 1] = np.where(np.isnan(computed[:, 1]), values[:, 1], computed[:, 1])
    faults, computed_faults = _faults(values, settings), _faults(computed, settings)
    high_frequency = (computed_faults == USABLE) | (faults == NO_DATA)
    values[high_frequency] = computed[high_frequency]
    faults = np.where(high_frequency, computed_faults, faults)
    faults[(faults == NO_DATA) & people.isin(too_sparse)] = SPARSE_NIGHTS
    return Histories(values, high_frequency, (makers == "fitbit").to_numpy(), faults)


def _require_signals(study: Study, sources: list[DailySignals], settings: TriageSettings) -> None:
    """Refuse a study with one signal and not the other, whose fault is in the columns and not the dates."""
    has_rate, has_steps = (
        any(not np.isnan(days.values[:, signal]).all() for days in sources) for signal in range(2)
    )
    column, alone = ("steps", "heart-rate") if has_rate else ("resting_hr", "steps")
    if has_rate != has_steps and settings.signals != alone:
        raise InputError(
            f"In {study.name}, the daily table's column '{column}' is absent or blank on the days in use, and the "
            f"model needs it. Add it, or make a model without it: `longcast triage train --signals {alone}`."
        )


def _faults(values: np.ndarray, settings: TriageSettings) -> np.ndarray:
    """Return each case's fault, and blank in place each day that lacks one of the signals in use."""
    usable = ~np.isnan(values)[:, settings.used_signals].any(axis=1)
    np.copyto(values, np.nan, where=~usable[:, None])
    rules = {
        NO_DATA: ~usable.any(axis=1),
        SHORT_BASELINE: usable[:, BASELINE].mean(axis=1) < MIN_COVERAGE,
        SHORT_DETECTION: usable[:, DETECTION].mean(axis=1) < MIN_COVERAGE,
        EMPTY_WINDOW: ~usable[:, days_of(settings.window)].any(axis=1),
    }
    return np.select(list(rules.values()), list(rules), USABLE)


def tally(reasons: np.ndarray) -> str:
    counts = pd.Series(reasons[reasons != ""]).value_counts()
    return "; ".join(f"{reason} ({count:,})" for reason, count in counts.items())
