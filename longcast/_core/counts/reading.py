"""How counts tables are read: what the options say, and what the files' own evidence settles."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from longcast._core.counts.feed import FeedKind
from longcast._core.names import names_a_level, names_a_rate, names_a_running_total, place_key, says
from longcast._core.notices import Notices
from longcast._core.options import CountsOptions, WeekDates
from longcast._core.tables.schema import header_key

NOWHERE = -1  # the place of a row in a table without locations


@dataclass(frozen=True, kw_only=True)
class SeriesRows:
    """One series in long form, with the columns place, date, release, value and half_width.

    `place` is a number from `Reading.place_numbers`, and the index is each row's number in its file.
    """

    series: str
    source: str
    rows: pd.DataFrame = field(repr=False)
    location: str | None = None  # the header of the places
    week_dates: WeekDates | None = None  # where the table says what a week's date means

    def with_rows(self, rows: pd.DataFrame) -> "SeriesRows":
        return replace(self, rows=rows)


def row_keys(rows: pd.DataFrame) -> pd.Series:
    """Return one number for each place, date and release."""
    day, release = (
        rows[name].to_numpy().astype("datetime64[D]").astype(np.int64) % (1 << 20)
        for name in ("date", "release")
    )
    return pd.Series(((rows["place"].to_numpy(np.int64) << 20) + day << 20) + release)


def rows_where(rows: pd.DataFrame, is_kept: np.ndarray) -> pd.DataFrame:
    """Return these rows, without the cost of a copy if they are all."""
    return rows if is_kept.all() else rows[is_kept]


def is_among(name: str, names: Iterable[str]) -> bool:
    return header_key(name) in map(header_key, names)


@dataclass
class Reading:
    """The decisions of one reading, gathered as it goes."""

    options: CountsOptions
    lead: str = ""  # the series that decides the locations: the target, or the cases that stand alone
    kinds: dict[str, FeedKind] = field(default_factory=dict)
    settled: dict[str, Any] = field(default_factory=dict)  # the options that say what the evidence showed
    described: list[str] = field(default_factory=list)  # what was found, for whoever asks
    notices: Notices = field(default_factory=Notices)  # what every reader of the results should know
    written_without_zeros: set[str] = field(default_factory=set)  # series, as their running totals show
    gaps_are_zeros: list[bool] = field(default_factory=list)  # whether all were, in each series that has gaps
    places: dict[str, int] = field(default_factory=dict)  # each place's number, by its key
    spellings: list[dict[str, int]] = field(default_factory=list)  # of each place

    def settle(self, name: str, *values: str) -> None:
        """Record values of a repeatable option."""
        self.settled[name] = list(
            dict.fromkeys([*self.settled.get(name, getattr(self.options, name)), *values])
        )

    def decide_kind(self, series: str, header: str) -> FeedKind:
        """Take a series' kind from the options, or else from its name and its column's."""
        options, name = self.options, f"{series} {header}"
        declared: dict[FeedKind, Iterable[str]] = {
            "rate": options.rate,
            "level": options.level,
            "cumulative": options.cumulative,
            "count": (*options.new_counts, *options.rolling_sum, *options.rolling_mean),
        }
        evident: dict[FeedKind, bool] = {
            "rate": names_a_rate(name),
            "level": names_a_level(name) and not says(name, "mean|avg|average|new|admissions"),
            "cumulative": names_a_running_total(name),
        }
        said = [
            kind for kind, names in declared.items() if is_among(series, names) or is_among(header, names)
        ]
        named = [kind for kind, is_so in evident.items() if is_so]
        if named and not said:
            self.settle(named[0], series)
        return self.kinds.setdefault(series, (said or named or ["count"])[0])

    def place_numbers(self, names: pd.Series, are_leading: bool = True) -> np.ndarray:
        """Number these names, alike for all spellings of one place. The lead's spellings count most."""
        codes, distinct = pd.factorize(names)
        spellings = distinct.tolist()
        numbers = [self.places.setdefault(place_key(name), len(self.places)) for name in spellings]
        self.spellings += [{} for _ in range(len(self.places) - len(self.spellings))]
        for number, name, uses in zip(numbers, spellings, np.bincount(codes).tolist(), strict=True):
            self.spellings[number][name] = self.spellings[number].get(name, 0) + uses * are_leading
        return np.array(numbers, int)[codes]

    def place_name(self, number: int) -> str:
        """Return a place's commonest spelling."""
        uses = self.spellings[number]
        return max(zip(uses.values(), uses, strict=True))[1]

    def named_places(self, names: Iterable[str]) -> list[int]:
        return [self.places[key] for key in map(place_key, names) if key in self.places]
