"""Totals by period, location and stratum. These, and no rows about people, leave the engine."""

from dataclasses import dataclass
from functools import cached_property

import ibis
import numpy as np
import pandas as pd
from ibis import Deferred, Table, _

from longcast._cohort.codes import slug
from longcast._cohort.definition import (
    ENCOUNTERS,
    PASC_CASES,
    POPULATION,
    SHORT_CASES,
    SHORT_INFECTIONS,
    UNLINKED,
    Definition,
    factor_column,
)
from longcast._cohort.delay_fit import FollowUp, FollowUpHistory
from longcast._cohort.expressions import FAR
from longcast._cohort.query import Rule, factors_of
from longcast._cohort.records import Records
from longcast._cohort.strata import MAX_LEVELS, UNKNOWN, level_name, ordered_factors, ordered_levels
from longcast._core.calendar import first_days, last_days, table_dates
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.names import place_key

MAX_LOCATIONS = 5_000


@dataclass(frozen=True)
class Grid:
    """Every period at every location, so that one without rows counts as zero."""

    periods: pd.PeriodIndex
    locations: dict[str, str] | None  # as written, to as named

    @cached_property
    def _calendar(self) -> Table:
        firsts, lasts = first_days(self.periods).astype(int), last_days(self.periods).astype(int)
        period = np.arange(len(self.periods)).repeat(lasts - firsts + 1)
        return ibis.memtable(pd.DataFrame({"day": firsts[0] + np.arange(len(period)), "period": period}))

    @cached_property
    def names(self) -> list[str]:
        return sorted(set(self.locations.values())) if self.locations else [""]

    @cached_property
    def index(self) -> pd.MultiIndex:
        places = [self.names, range(len(self.periods))]
        return pd.MultiIndex.from_product(places, names=["location", "period"])

    def placed(self, rows: Table) -> Table:
        """Add the `period` to rows that have `day` and `location`. Days outside the periods drop out."""
        return rows.mutate(location=_.location.fill_null("")).join(self._calendar, "day")

    def totals(self, rows: Table, **sums: Deferred) -> pd.DataFrame:
        return self.spread(self.placed(rows).group_by("location", "period").aggregate(**sums).to_pandas())

    def spread(self, totals: pd.DataFrame, *keys: str) -> pd.DataFrame:
        """Give fetched totals a row for each place in the grid, with the keys as columns."""
        named = totals["location"].map(self.locations) if len(self.names) > 1 else self.names[0]
        located = totals.assign(location=named)
        summed = located.groupby(["location", "period", *keys]).sum().unstack(list(keys), fill_value=0)
        return summed.reindex(self.index, fill_value=0).astype("int64")


def location_names(people: Table) -> dict[str, str]:
    """Map each spelling of a place to the commonest one."""
    counted = people.group_by(location=_.location.fill_null("")).aggregate(people=_.count())
    written = counted.limit(MAX_LOCATIONS + 1).to_pandas()
    if len(written) > MAX_LOCATIONS:
        raise InputError(
            f"The people have over {MAX_LOCATIONS:,} locations, the limit. Name a coarser column with "
            f"{option('location')}."
        )
    by_use = written.sort_values(["people", "location"])["location"]
    tidy = {text: " ".join(text.split()) or UNKNOWN for text in by_use}
    commonest = {place_key(name): name for name in tidy.values()}
    if "all" in commonest and len(commonest) > 1:
        raise InputError(
            "The location 'all' is reserved for the sum over locations. Rename it in the people."
        )
    return {text: commonest[place_key(name)] for text, name in tidy.items()}


def _by_stratum(infections: Table, *keys: str) -> pd.DataFrame:
    """Count the `infections` for each value of the keys, `factor` and `level`, with levels spelt our way."""
    factors = {slug(column.removeprefix(factor_column(""))): column for column in factors_of(infections)}
    # One pass over the infections serves every factor.
    crossed = infections.group_by(*keys, *factors.values()).aggregate(infections=_.count())
    levels = ibis.union(
        *(
            crossed.select(*keys, "infections", factor=ibis.literal(factor), level=_[column].cast("string"))
            for factor, column in factors.items()
        )
    )
    strata = levels.group_by(*keys, "factor", level=_.level.fill_null(""))
    fetched = strata.aggregate(infections=_.infections.sum()).to_pandas()
    spellings = fetched[["factor", "level"]].drop_duplicates()
    spellings["named"] = [level_name(*spelling) for spelling in spellings.itertuples(index=False)]
    for factor, levels in spellings.groupby("factor")["named"].nunique().items():
        if levels > MAX_LEVELS:
            raise InputError(
                f"'{factor}' has {levels:,} different values, and a factor may have {MAX_LEVELS}. Group them."
            )
    return fetched.merge(spellings).drop(columns="level").rename(columns={"named": "level"})


def _strata(fetched: pd.DataFrame) -> list[tuple[str, str]]:
    found = fetched.groupby("factor")["level"].unique()
    return [
        (factor, level)
        for factor in ordered_factors(found.index)
        for level in ordered_levels(factor, found[factor])
    ]


def _population(grid: Grid, enrolment: Table) -> pd.DataFrame:
    """Count the people who are enrolled on each period's last day."""
    first = int(first_days(grid.periods[:1]).astype(int)[0])
    changes = [
        enrolment.select("location", day=ibis.greatest(day, first).cast("int64"), change=ibis.literal(change))
        for day, change in ((enrolment.start.fill_null(first), 1), (enrolment.end.fill_null(FAR) + 1, -1))
    ]
    return grid.totals(ibis.union(*changes), **{POPULATION: _.change.sum()}).groupby("location").cumsum()


def count_series(
    grid: Grid, counted: Table, outcomes: Table, encounters: Table, pasc: Table, records: Records, rule: Rule
) -> pd.DataFrame:
    """Return the counts table. `outcomes` is the `counted` infections with their diagnoses, at the cost of a join."""

    def located(rows: Table) -> Table:
        if len(grid.names) == 1:  # nobody needs looking up
            return rows.mutate(location=ibis.literal(""))
        return rows.join(records.people.select("person_id", "location"), "person_id")

    every, short = _.count(), _.count(where=_.history < rule.definition.lookback_days)
    groups = {f"long_covid.{name}": _.count(where=_.group == i) for i, name in enumerate(rule.codes.groups)}
    cases = outcomes.filter(_.wait.notnull()).mutate(day=_.day + _.wait)
    by_stratum = _by_stratum(grid.placed(counted), "location", "period")
    strata = _strata(by_stratum)
    stratified = grid.spread(by_stratum, "factor", "level")["infections"].reindex(
        columns=strata, fill_value=0
    )
    parts = [
        grid.totals(counted, covid_cases=every, **{SHORT_INFECTIONS: short}),
        grid.totals(cases, long_covid=every, **groups, **{SHORT_CASES: short}),
        grid.totals(located(encounters), **{name: _[name].sum() for name in ENCOUNTERS}),
        grid.totals(located(pasc), **{PASC_CASES: every, UNLINKED: _.count(where=_.unlinked)}),
        _population(grid, records.enrolment),
        stratified.set_axis([f"covid_cases.{factor}.{level}" for factor, level in strata], axis=1),
    ]
    counts = pd.concat(parts, axis=1).reset_index()
    counts["date"] = table_dates(grid.periods).astype("datetime64[ns]")[counts["period"]]
    keys = ["date", "location"] if grid.locations else ["date"]
    columns = ["covid_cases", "long_covid", *groups, *ENCOUNTERS, PASC_CASES, UNLINKED]
    return counts.sort_values(keys, ignore_index=True)[
        [*keys, *columns, SHORT_INFECTIONS, SHORT_CASES, POPULATION, *parts[-1].columns]
    ]


def follow_up(
    outcomes: Table, definition: Definition
) -> tuple[FollowUpHistory, dict[str, dict[str, FollowUp]]]:
    """Return everyone's follow-up by day of infection, and each stratum's."""
    diagnosed = (_.wait <= _.followed).fill_null(False)
    ends = outcomes.mutate(diagnosed=diagnosed, ended=diagnosed.ifelse(_.wait, _.followed).cast("int32"))
    by_day = ends.group_by("day", "diagnosed", "ended").aggregate(infections=_.count()).to_pandas()
    fetched = _by_stratum(ends, "diagnosed", "ended")
    by_level = dict(list(fetched.groupby(["factor", "level"])))
    strata: dict[str, dict[str, FollowUp]] = {}
    for factor, level in _strata(fetched):
        rows = by_level.get((factor, level), fetched[:0])
        strata.setdefault(factor, {})[level] = FollowUp.of(rows, definition)
    return FollowUpHistory(by_day, definition), strata
