"""The planner's tables: slots, caseloads, a recovery curve and future drivers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import CASES
from longcast._core.errors import InputError, listing
from longcast._core.notices import Notices
from longcast._core.options import ParseOptions
from longcast._core.tables import Column, Schema, TableReader, TableSource
from longcast.options.forecast import MAX_PEOPLE
from longcast.planning.areas import LOCATION, Area
from longcast.planning.geography import LEVEL, Geography, location_header

ORDINAL = "_ordinal"  # a column that numbers each row's period
DATE_NAMES = ("month", "week")
# Headers that probably mean an optional column.
HINTS = {"waiting": r"(?i)wait|queue", "date": r"(?i)\bdate|\bperiod|effective"}
CAPACITY = Schema(
    "capacity",
    (
        Column("slots", "number", aliases=("capacity",)),
        Column("waiting", "number", optional=True, aliases=("waiting_list", "wait_list", "backlog")),
        Column("date", "date", optional=True, aliases=(*DATE_NAMES, "from", "start", "start_date")),
        Column("slots_per_staff", "number", optional=True, aliases=("slots_per_fte", "slots_per_wte")),
        Column("cost_per_slot", "number", optional=True, aliases=("unit_cost",)),
    ),
)
CASELOAD = Schema("caseload", (Column("affected", "number", aliases=("caseload",)),))
RECOVERY = Schema("recovery", (Column("months", "number"), Column("still_affected", "number")))


@dataclass(frozen=True)
class Service:
    since: np.ndarray  # rising ordinals of periods; each figure of `slots` holds until the next
    slots: np.ndarray
    waiting: float | None
    slots_per_staff: float = np.nan  # that one full-time member of staff provides in a period
    cost_per_slot: float = np.nan

    @classmethod
    def constant(cls, slots: float, waiting: float | None) -> "Service":
        return cls(np.array([pd.NaT.value]), np.array([slots], float), waiting)

    def slots_in(self, periods: pd.PeriodIndex) -> np.ndarray:
        """Return each period's slots, and NaN before the first figure."""
        return self._at(periods.asi8)

    def _at(self, ordinals: np.ndarray) -> np.ndarray:
        return np.append(np.nan, self.slots)[np.searchsorted(self.since, ordinals, "right")]

    def with_more(self, slots: float, first: pd.Period) -> "Service":
        """Return this service with `slots` more in every period from `first` on."""
        since = np.union1d(self.since, [max(first.ordinal, self.since[0])])
        return replace(self, since=since, slots=self._at(since) + slots * (since >= first.ordinal))


@dataclass(frozen=True)
class Halving:
    months: float

    def still_affected(self, months: np.ndarray) -> np.ndarray:
        return 0.5 ** (months / self.months)


@dataclass(frozen=True)
class Curve:
    """Straight lines between points, from everyone at 0 months. Nobody recovers after the last."""

    months: Sequence[float]
    shares: Sequence[float]

    def still_affected(self, months: np.ndarray) -> np.ndarray:
        return np.interp(months, self.months, self.shares)


Recovery = Halving | Curve


def _read(table: TableReader, notices: Notices, geography: Geography | None = None) -> pd.DataFrame:
    header = location_header(table, geography) if geography else None
    columns = (*table.schema.columns, *([Column(header)] if header else []))
    rows = table.read(Schema(table.schema.name, columns)).rename(columns={header: LOCATION})
    notices.note(*table.notes)
    used = {table.position(*column.names) for column in columns}
    if unused := [name for index, name in enumerate(table.headers) if name and index not in used]:
        _note_unused(table, unused, rows, notices)
    if geography and geography.is_subset and not header:
        kept = listing(geography.locations, 5)
        notices.note(
            f"The {table.schema.name} table names no location, so it is taken to be for {kept} alone."
        )
    for name, values in rows.select_dtypes(float).items():
        if (bad := values[(values < 0) | (values > MAX_PEOPLE)]).size:
            raise InputError(
                f"{table.name}, row {bad.index[0]}: {name} is {bad.iloc[0]:g}. It must be from 0 to {MAX_PEOPLE:,.0f}."
            )
    return rows.assign(**{LEVEL: header or ""})


def _note_unused(table: TableReader, unused: Sequence[str], rows: pd.DataFrame, notices: Notices) -> None:
    lacking = {column.name for column in table.schema.columns} - set(rows)
    for name, hint in HINTS.items():
        if name in lacking and (near := next((header for header in unused if re.search(hint, header)), None)):
            raise InputError(
                f"{table.name}: the column '{near}' would be ignored. Rename it to '{name}', or remove it."
            )
    unasked = [column.name for column in table.schema.columns if column.name in lacking]
    notices.note(
        f"In the {table.schema.name} table, these columns are not used: {listing(unused, 6)}."
        + (f" It may also have {listing(unasked)}." if unasked else "")
    )


def _in_order(
    rows: pd.DataFrame, geography: Geography, source: str, what: str
) -> Iterator[tuple[Area, np.ndarray]]:
    """Yield each area with the positions of its rows by period. Two rows must not both give `what`."""
    ordinals = rows[ORDINAL].to_numpy()
    for area, positions in geography.rows_by_area(rows, source).items():
        if len(positions) > 1:
            positions = positions[np.argsort(ordinals[positions], kind="stable")]
            if (same := np.flatnonzero(ordinals[positions[1:]] == ordinals[positions[:-1]])).size:
                raise InputError(
                    f"{source}, rows {listing(rows.index[positions[same[0] : same[0] + 2]])}: both give {what} for "
                    f"'{area.name}'. Keep one or add them up. If they are different places, call that column "
                    "'location'."
                )
        yield area, positions


def _with_ordinals(rows: pd.DataFrame, origin: pd.Period) -> pd.DataFrame:
    """Number each row's period. A blank date comes before every other."""
    days = rows.get("date", pd.Series(pd.NaT, rows.index))
    return rows.assign(**{ORDINAL: days.dt.to_period(origin.freqstr).array.asi8})


def read_capacity(
    source: TableSource, geography: Geography, origin: pd.Period, parsing: ParseOptions, notices: Notices
) -> dict[Area, Service]:
    """Read each service's slots by date, its waiting list, and its latest figures for staff and cost."""
    table = TableReader(source, CAPACITY, parsing)
    rows, services = _with_ordinals(_read(table, notices, geography), origin), {}
    columns = {name: values.to_numpy() for name, values in rows.items()}
    rates = [name for name in ("slots_per_staff", "cost_per_slot") if name in rows]
    if (idle := np.flatnonzero(columns.get("slots_per_staff") == 0)).size:
        raise InputError(
            f"{table.name}, row {rows.index[idle[0]]}: slots_per_staff is 0. Give a figure, or leave it blank."
        )
    for area, own in _in_order(
        rows, geography, table.name, f"the slots of one {calendar.period_name(origin)}"
    ):
        waiting = None
        if "waiting" in columns:
            given = {value for value in columns["waiting"][own].tolist() if not isnan(value)}
            if len(given) != 1:
                raise InputError(
                    f"{table.name}, row {rows.index[own[0]]}: '{area.name}' has {len(given) or 'no'} figures for "
                    "waiting. Give today's list once, and 0 if it is empty."
                )
            waiting = given.pop()
        latest = {name: value for name in rates for value in columns[name][own].tolist() if not isnan(value)}
        services[area] = Service(columns[ORDINAL][own], columns["slots"][own], waiting, **latest)
    return services


def read_caseload(
    source: TableSource, geography: Geography, parsing: ParseOptions, notices: Notices
) -> dict[Area, float]:
    """Read how many people are affected today in each area."""
    table = TableReader(source, CASELOAD, parsing)
    rows = _read(table, notices, geography).assign(**{ORDINAL: 0})
    affected = rows["affected"].tolist()
    return {area: affected[own[0]] for area, own in _in_order(rows, geography, table.name, "the caseload")}


def read_recovery(source: TableSource, parsing: ParseOptions, notices: Notices) -> Curve:
    """Read the share still affected by months since diagnosis."""
    table = TableReader(source, RECOVERY, parsing)
    rows = _read(table, notices).sort_values("months", kind="stable")
    months, shares = rows["months"].to_numpy(), rows["still_affected"].to_numpy()
    faults = {
        "still_affected is over 1. Give a fraction: 0.6 means 60%": shares > 1,
        "that number of months comes twice. Keep one": np.diff(months, prepend=-1) == 0,
        "still_affected rises. Give the share not yet recovered, which can only fall": (
            np.diff(shares, prepend=1) > 0
        ),
        "at 0 months everyone is still affected. Write 1": (months == 0) & (shares < 1),
        "the months must reach 0.5 or more. Add a later row": np.full(len(months), months[-1] < 0.5),
    }
    for fault, found in faults.items():
        if found.any():
            raise InputError(f"{table.name}, row {rows.index[found.argmax()]}: {fault}.")
    return Curve([0, *months[months > 0]], [1, *shares[months > 0]])


def read_future_drivers(
    source: TableSource,
    drivers: Sequence[str],
    geography: Geography,
    origin: pd.Period,
    parsing: ParseOptions,
    notices: Notices,
) -> dict[str, Mapping[Area, pd.DataFrame]]:
    """Read, by scenario and area, any of the drivers by the ordinal of their period."""
    columns = (
        Column("date", "date", aliases=DATE_NAMES),
        *(Column(name, "number", optional=len(drivers) > 1) for name in drivers),
        Column("scenario", optional=True),
    )
    table = TableReader(source, Schema("scenarios", columns), parsing)
    rows, period = _read(table, notices, geography), calendar.period_name(origin)
    if not (given := [name for name in drivers if name in rows]):
        raise InputError(f"{table.name} has no column for {listing(drivers, last='or')}. Add one.")
    names = rows.get(
        "scenario", pd.Series("Your cases" if list(drivers) == [CASES] else "Your scenario", rows.index)
    )
    if names.isna().any():
        raise InputError(f"{table.name}, row {names.isna().idxmax()}: the scenario is blank. Name it.")
    scenarios: dict[str, Mapping[Area, pd.DataFrame]] = {}
    for name, own in _with_ordinals(rows, origin).groupby(names, sort=False):
        series, ordinals, values = {}, own[ORDINAL].to_numpy(), own[given].to_numpy()
        for area, index in _in_order(own, geography, table.name, f"one {period} of scenario '{name}'"):
            if (gaps := np.flatnonzero(np.diff(ordinals[index]) > 1)).size:
                raise InputError(
                    f"{table.name}, row {own.index[index[gaps[0] + 1]]}: scenario '{name}' skips a {period} "
                    f"before this one. Give one row for each {period}."
                )
            if any(member not in geography.lost for member in area.members):
                series[area] = pd.DataFrame(values[index], ordinals[index], given)
        if absent := set(geography.locations).difference(*(area.members for area in series)):
            raise InputError(
                f"{table.name}: scenario '{name}' has no rows for {listing(sorted(absent), 5)}. Add them, or "
                "leave out the locations and give the total."
            )
        scenarios[name] = series
    return scenarios
