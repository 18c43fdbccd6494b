"""A cohort's totals as they may be shared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._cohort.build import Cohort
from longcast._cohort.definition import PASC_CASES, POPULATION
from longcast._core.counts import ALL
from longcast._core.delay import Delay
from longcast._core.masking import SMALL, hidden_cells, hidden_parts

RATED = ("covid_cases", "long_covid", PASC_CASES)


@dataclass(frozen=True)
class CohortTotals:
    """The counts summed over locations, and where the test period begins."""

    cohort: Cohort
    test_from: pd.Period

    @cached_property
    def by_period(self) -> pd.DataFrame:
        counts = self.cohort.counts.drop(columns="location", errors="ignore")
        return counts.groupby("date").sum(min_count=1).set_axis(self.cohort.periods)

    @cached_property
    def overall(self) -> pd.Series:
        return self.by_period.sum(min_count=1)

    @cached_property
    def stretches(self) -> dict[str, pd.DataFrame]:
        """Training and test, unless one is so small that the other and the total would give it back."""
        is_test = self.by_period.index >= self.test_from
        parts = {"Training": self.by_period[~is_test], "Test": self.by_period[is_test]}
        large = all(part["covid_cases"].sum() > SMALL for part in parts.values())
        return parts if large else {"All": self.by_period}

    @property
    def delay(self) -> Delay | None:
        return self.cohort.delay if self.cohort.follow_up.cases > SMALL else None

    def hidden(self, column: str) -> np.ndarray:
        """Return which periods' totals to hide, of stretches whose own totals are shown."""
        masks = [hidden_parts(part[column]) for part in self.stretches.values()]
        return np.concatenate(masks) | ~self.is_known(column)

    def drawn(self, column: str) -> pd.Series:
        return (5 * (self.by_period[column] / 5).round()).mask(self.hidden(column))

    def is_known(self, column: str) -> np.ndarray:
        """Return which periods every location has. A sum that lacks a location would look like a fall."""
        counts = self.cohort.counts
        return counts[column].notna().groupby(counts["date"]).all().to_numpy()

    def below(self, prefix: str) -> pd.Series:
        parts = self.overall[self.overall.index.str.startswith(f"{prefix}.")]
        return parts.rename(lambda name: name.removeprefix(f"{prefix}."))


def masked_counts(cohort: Cohort, test_from: pd.Period) -> pd.DataFrame:
    """Return the main series and their rates, in which no row or total gives back a small count."""
    totals, counts = CohortTotals(cohort, test_from), cohort.counts
    places = [ALL, *counts["location"].unique()] if "location" in counts else [ALL]
    index = pd.MultiIndex.from_product([counts["date"].unique(), places], names=["date", "location"])
    shared = pd.DataFrame(index=index)
    for name in (POPULATION, *RATED):
        parts = counts[name].to_numpy(float).reshape(len(cohort.periods), -1)
        hidden = totals.hidden(name)[:, None] | hidden_cells(parts)
        columns = [
            np.where(totals.hidden(name), np.nan, parts.sum(axis=1)),
            *np.where(hidden, np.nan, parts).T,
        ]
        shared[name] = pd.array(np.column_stack(columns[: len(places)]).ravel(), "Int64")
    for name in RATED:
        shared[f"{name}_per_100000"] = (100_000 * shared[name] / shared[POPULATION].replace(0, pd.NA)).round(
            1
        )
    return shared.reset_index()
