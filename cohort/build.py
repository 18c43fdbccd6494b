"""From records to a cohort: check them, apply the definition, count, and fit the delay."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import pandas as pd
from ibis import Table, _

from longcast._cohort import expressions, query, series
from longcast._cohort.code_lists import FLAGGED, CodeList
from longcast._cohort.codes import HISTORY, RULED_OUT, SUSPECTED, is_icd_10, slug
from longcast._cohort.coverage import Coverage, as_date, daily_rows, end_of_enrolment, find_coverage
from longcast._cohort.definition import ENCOUNTERS, PASC_CASES, RecordsOptions
from longcast._cohort.delay_fit import MIN_FOR_OWN_DELAY, FollowUp, FollowUpHistory, fit_delay
from longcast._cohort.feed import SurpriseTest, find_falls, refuse_cut_off
from longcast._cohort.gaps import CASES, Gap, blank, blank_the_unrecorded, find_gaps
from longcast._cohort.omop import read_omop
from longcast._cohort.query import Rule
from longcast._cohort.records import TABLES, Records, read_records
from longcast._cohort.row_accounting import (
    NOT_ENROLLED,
    UNCODED,
    USED,
    Audit,
    Tally,
    tally_diagnoses,
    tally_infections,
)
from longcast._cohort.stores import RecordsSource, RecordStore, open_store
from longcast._core.calendar import day_label, frequency, last_day, period_label
from longcast._core.caller import option
from longcast._core.counts import SIMULATED_DATA
from longcast._core.delay import Delay
from longcast._core.errors import FitError, InputError, listing
from longcast._core.masking import FROM_RECORDS
from longcast._core.notices import Level, Notices
from longcast._core.options import PeriodName, as_tuple
from longcast._core.tables.dates import option_last_day

MAX_UNCODED = 0.05
MAX_LISTED = 0.75  # of the diagnoses, for the others to show how whole the feed is


@dataclass(frozen=True)
class Background:
    """The same rule, applied to the year before each first infection."""

    people: int
    cases: int


@dataclass(frozen=True, kw_only=True)
class Flow:
    """The people who are left after each step of the definition."""

    recorded: int
    infected: int
    enrolled: int  # at an infection in a complete period
    diagnosed: int  # with a listed code in a window
    new: int  # that was not in the look-back
    cases: int  # and no code of the exclusion list was


@dataclass(kw_only=True)
class Cohort:
    counts: pd.DataFrame
    periods: pd.PeriodIndex
    history: FollowUpHistory
    follow_up_by_stratum: dict[str, dict[str, FollowUp]]
    background: Background
    flow: Flow
    tallies: list[Tally]
    rule: Rule
    simulated: bool
    left_out: pd.Period | None  # a last period that the records cover only in part
    notices: Notices = field(
        default_factory=Notices
    )  # only routine notes may hold small counts and file names
    delay: Delay | None = None

    @cached_property
    def follow_up(self) -> FollowUp:
        return self.history.as_of(last_day(self.periods[-1]))

    def delay_as_of(self, day: date, by_stratum: bool = False) -> Delay:
        """Fit the delay to the records as they stood on a day. The strata are those of all the records."""
        day = min(day, last_day(self.periods[-1]))
        source = f"{'Simulated' if self.simulated else 'Health'} records through {day_label(day)}"
        return fit_delay(
            self.history.as_of(day), self.follow_up_by_stratum if by_stratum else {}, source, day
        )


def build_cohort(
    source: RecordsSource, codes: CodeList, options: RecordsOptions, test: SurpriseTest
) -> Cohort:
    """Check the records, find the days that they cover, count, and fit the delay."""
    through = option_last_day(options.through, "through") if options.through else None
    rule = Rule(options, codes)
    with open_store(source, options.schema) as store:
        audit = Audit(store, options.parsing, options.max_rejected)
        records = _read(audit, rule, options)
        locations = series.location_names(records.people) if records.has_locations else {"": ""}
        positives, visits = (
            daily_rows(rows, records.people, locations) for rows in (records.positives, records.diagnoses)
        )
        for name, rows in {"infection": positives, "diagnosis": visits}.items():
            if rows.empty:
                raise InputError(f"The records hold no {name}. Check that their tables were saved whole.")
        coverage = find_coverage(
            positives.groupby("day").sum(),
            visits.groupby("day").sum(),
            end_of_enrolment(records.enrolment),
            through,
        )
        final, left_out = _last_complete_period(coverage, options.period)

        classified = query.classify(records.codes, rule)
        diagnoses = store.keep(query.listed_diagnoses(records.diagnoses, classified))
        first_pasc = tally_diagnoses(audit, diagnoses, classified, expressions.day_number(last_day(final)))
        periods = pd.period_range(as_date(min(coverage.first_infection, first_pasc)), final, freq=final.freq)

        gaps = list(find_gaps(positives, visits, coverage.last_diagnosis, coverage.last))
        if not options.trust_feed:
            is_case_list = classified["rows"][classified["fate"] == USED].sum() > MAX_LISTED * visits.sum()
            refuse_cut_off(records.diagnoses, records.people, store.name, is_case_list)
            # Listed codes follow the epidemic, and those of acute illness collapse after a wave.
            unsteady = _.leads & (_.covid_encounters | _.cli_encounters) if is_case_list else _.leads
            steady = visits.sub(
                daily_rows(diagnoses.filter(unsteady), records.people, locations), fill_value=0
            )
            gaps += find_falls(steady, periods, coverage, gaps, test)
        grid = series.Grid(periods, locations if records.has_locations else None)
        cohort = _count(records, diagnoses, grid, coverage, gaps, audit, rule, left_out)
    cohort.notices += records.notices
    cohort.notices.note(*_notes(audit, coverage, left_out))
    _check_codes(cohort, classified)
    blank_the_unrecorded(cohort.counts, periods, coverage, gaps, cohort.notices)
    _add_delay(cohort)
    cohort.counts[[FROM_RECORDS, *[SIMULATED_DATA] * cohort.simulated]] = 1
    return cohort


def is_omop(store: RecordStore) -> bool:
    """Return whether a store holds OMOP's tables, and not our three. Stop if it holds neither."""
    missing = [table for table in TABLES if not store.has(table)]
    if missing and not (store.has("person") and store.has("condition_occurrence")):
        raise InputError(
            f"{store.name} has no table named {listing(missing)}. Records are the tables {listing(TABLES)} "
            "(as CSV, Parquet or Excel files, or in a database), or OMOP's person and condition_occurrence."
        )
    return bool(missing)


def _read(audit: Audit, rule: Rule, options: RecordsOptions) -> Records:
    by = [name for name in as_tuple(options.by) if slug(name) != "reinfection"]
    if is_omop(audit.store):
        return read_omop(audit, rule, by, options.location, options.vocabulary_schema)
    return read_records(audit, by, options.location)


def _count(
    records: Records,
    diagnoses: Table,
    grid: series.Grid,
    coverage: Coverage,
    gaps: list[Gap],
    audit: Audit,
    rule: Rule,
    left_out: pd.Period | None,
) -> Cohort:
    keep, definition = audit.store.keep, rule.definition
    end, locations = expressions.day_number(last_day(grid.periods[-1])), grid.locations or {"": ""}
    retested = keep(query.retested_people(records.positives))
    episodes = query.episodes(records.positives, retested, definition)
    infections = keep(
        query.infections(episodes, records.enrolment, locations, definition, coverage, gaps, end)
    )
    infected, enrolled = tally_infections(audit, infections, end, definition.episode_days)

    counted = infections.filter(_.enrolled & (_.day <= end))
    firsts = keep(query.first_diagnoses(counted, diagnoses, rule))
    outcomes = query.with_outcomes(counted, firsts)
    encounters, pasc = (
        query.encounters(diagnoses, definition),
        query.first_pasc_codes(diagnoses, infections, rule),
    )
    history, by_stratum = series.follow_up(outcomes, definition)
    found = firsts.aggregate(
        diagnosed=_.count(), new=_.count(where=_.was_new), cases=_.wait.count()
    ).to_pandas()
    anchors = query.year_before(counted, definition)
    return Cohort(
        counts=series.count_series(grid, counted, outcomes, encounters, pasc, records, rule),
        periods=grid.periods,
        history=history,
        follow_up_by_stratum=by_stratum,
        background=Background(
            int(anchors.count().execute()),
            int(query.first_diagnoses(anchors, diagnoses, rule).wait.count().execute()),
        ),
        flow=Flow(
            recorded=int(records.people.count().execute()),
            infected=infected,
            enrolled=enrolled,
            **found.fillna(0).astype(int).iloc[0],
        ),
        tallies=audit.tallies,
        rule=rule,
        simulated=records.simulated,
        left_out=left_out,
    )


def _last_complete_period(coverage: Coverage, period: PeriodName) -> tuple[pd.Period, pd.Period | None]:
    """Return that period, and the one after it if the records reach into it."""
    ends = as_date(coverage.last)
    final = pd.Period(ends, frequency(period))
    final, left_out = (final, None) if last_day(final) == ends else (final - 1, final)
    if last_day(final) < as_date(coverage.first_infection):
        raise InputError(
            f"The records end on {ends} and their first infection is on {as_date(coverage.first_infection)}, "
            f"so they cover no whole {period}. Check their dates and {option('through')}."
        )
    return final, left_out


def _notes(audit: Audit, coverage: Coverage, left_out: pd.Period | None) -> Iterator[str]:
    yield from (*audit.store.notes, *coverage.notes)
    yield from (f"{tally.file}: {tally}." for tally in audit.tallies if tally.file)
    for tally in (tally for tally in audit.tallies if tally.reason in (RULED_OUT, SUSPECTED, HISTORY)):
        yield f"{tally.table.capitalize()} marked '{tally.reason}' are left out: {tally.count:,}."
    for tally in (tally for tally in audit.tallies if tally.reason == NOT_ENROLLED):
        yield f"Infections outside their person's enrolment are left out: {tally.count:,}."
    if left_out:
        yield (
            f"The records end on {day_label(as_date(coverage.last))}, so {period_label(left_out)} is left "
            f"out. If they cover all of it, give its last day with {option('through')}."
        )


def _check_codes(cohort: Cohort, classified: pd.DataFrame) -> None:
    """Name the lists that match nothing. Among codes that we can't read that is no zero, so blank their series."""
    codes, notices, rows = cohort.rule.codes, cohort.notices, classified["rows"]
    if past := rows[(classified["qualifier"] == HISTORY) & (classified["fate"] == USED)].sum():
        notices.note(f"Diagnoses marked '{HISTORY}' count in the look-back only: {past:,}.")
    unmatched = [name for i, name in enumerate(codes.groups) if i not in classified["group"].to_numpy()]
    unmatched += [name for name in FLAGGED if codes.flagged[name] and not classified[name].any()]
    uncoded = rows[classified["fate"] == UNCODED].sum() / rows.sum()
    blanked = [name for name in unmatched if name in ENCOUNTERS and uncoded > 0.5]
    if uncoded > 0.5 and (classified["group"] < 0).all():
        blank(cohort.counts, CASES)
        unmatched = [name for name in unmatched if name not in codes.groups]
        notices.problem(
            "Most diagnoses have no ICD-10 code and none is on the code list, so Long COVID cases are left blank. "
            f"Give a list in the records' own codes with {option('codes')}, or add OMOP's vocabulary tables."
        )
    elif uncoded > MAX_UNCODED and classified["meaning"][classified["group"] >= 0].map(is_icd_10).all():
        notices.banner(
            f"Over {MAX_UNCODED:.0%} of the diagnoses have no ICD-10 code and are on no list, so cases may be missed."
        )
    if blanked:
        blanked += [PASC_CASES] * ("pasc_encounters" in blanked)
        blank(cohort.counts, f"^(?:{'|'.join(blanked)})")
        notices.banner(
            f"No diagnosis has a code listed for {listing(blanked)}, and most have no ICD-10 code, so those "
            f"counts are blank. Give the records' own codes for the encounters with {option('codes')}."
        )
    for level, is_own in (Level.BANNER, True), (Level.NOTE, False):
        if names := [name for name in unmatched if name not in blanked and (name in codes.own) == is_own]:
            notices.add(
                level,
                [
                    f"No diagnosis matches the codes listed for {listing(names)}. Check how the records spell them."
                ],
            )


def _add_delay(cohort: Cohort) -> None:
    try:
        cohort.delay = cohort.delay_as_of(date.max, by_stratum=True)
    except FitError as error:
        cohort.notices.problem(f"No delay was fitted: {error}.")
        return
    if not cohort.follow_up.at_risk[-1]:
        cohort.notices.banner("Nobody was followed to the end of the window, so the share is extrapolated.")
    if cohort.follow_up.cases < MIN_FOR_OWN_DELAY:
        cohort.notices.banner(f"The delay rests on fewer than {MIN_FOR_OWN_DELAY} cases, and is rough.")
