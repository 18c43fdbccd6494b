"""From records to a cohort: check them, apply the definition, count, and fit the delay."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
from ibis import Table, _

from longcast._cohort import expressions, query, series
from longcast._cohort.codes import CodeList, slug
from longcast._cohort.coverage import Coverage, as_date, daily_rows, end_of_enrolment, find_coverage
from longcast._cohort.definition import ENCOUNTERS, PASC_CASES, RecordsOptions
from longcast._cohort.delay_fit import MIN_FOR_OWN_DELAY, FollowUp, fit_delay
from longcast._cohort.gaps import CASES, Gap, blank, blank_the_unrecorded, find_gaps
from longcast._cohort.omop import read_omop
from longcast._cohort.query import Rule
from longcast._cohort.records import TABLES, Records, read_records
from longcast._cohort.row_accounting import NOT_ENROLLED, Audit, Tally, tally_diagnoses, tally_infections
from longcast._cohort.stores import RecordsSource, open_store
from longcast._core.calendar import day_label, frequency, last_day, period_label
from longcast._core.caller import option
from longcast._core.counts import SIMULATED_DATA
from longcast._core.delay import Delay
from longcast._core.errors import FitError, InputError, listing
from longcast._core.notices import Notices
from longcast._core.options import PeriodName, as_tuple
from longcast._core.tables.dates import option_last_day

MAX_UNCODED = 0.05


@dataclass(frozen=True)
class Background:
    """The same rule, applied to the year before each first infection."""

    people: int
    cases: int


@dataclass(kw_only=True)
class Cohort:
    counts: pd.DataFrame
    periods: pd.PeriodIndex
    follow_up: FollowUp
    follow_up_by_stratum: dict[str, dict[str, FollowUp]]
    background: Background
    already_diagnosed: int  # people whose diagnoses in the window all stood in their look-back too
    tallies: list[Tally]
    rule: Rule
    simulated: bool
    left_out: pd.Period | None  # a last period that the records cover only in part
    notices: Notices  # only the routine notes may hold small counts and file names
    delay: Delay | None = None


def build_cohort(source: RecordsSource, codes: CodeList, options: RecordsOptions) -> Cohort:
    """Check the records, find the days that they cover, count, and fit the delay."""
    through = option_last_day(options.through, "through") if options.through else None
    rule = Rule(options, codes)
    with open_store(source, options.schema) as store:
        audit = Audit(store, options.parsing, options.max_rejected)
        records = _read(audit, rule, options)
        locations = series.location_names(records.people) if records.has_locations else {"": ""}
        daily = [
            daily_rows(rows, records.people, locations) for rows in (records.positives, records.diagnoses)
        ]
        for name, rows in zip(("infection", "diagnosis"), daily, strict=True):
            if rows.empty:
                raise InputError(f"The records hold no {name}. Check that their tables were saved whole.")
        infections, diagnoses = (rows.groupby("day").sum() for rows in daily)
        coverage = find_coverage(infections, diagnoses, end_of_enrolment(records.enrolment), through)
        gaps = list(find_gaps(daily[0], daily[1], coverage.last_diagnosis, coverage.last))
        classified = query.classify(records.codes, rule)
        cohort = _count(records, locations, classified, coverage, gaps, audit, rule, options.period)
    _blank_the_uncoded(cohort, classified)
    blank_the_unrecorded(cohort.counts, cohort.periods, coverage, gaps, cohort.notices)
    _add_delay(cohort)
    if cohort.simulated:
        cohort.counts[SIMULATED_DATA] = 1
    return cohort


def _read(audit: Audit, rule: Rule, options: RecordsOptions) -> Records:
    store = audit.store
    by = [name for name in as_tuple(options.by) if slug(name) != "reinfection"]
    missing = [table for table in TABLES if not store.has(table)]
    if not missing:
        return read_records(audit, by, options.location)
    if store.has("person") and store.has("condition_occurrence"):
        return read_omop(audit, rule, by, options.location)
    raise InputError(
        f"{store.name} has no table named {listing(missing)}. Records are the tables {listing(TABLES)} "
        "(as CSV, Parquet or Excel files, or in a database), or OMOP's person and condition_occurrence."
    )


def _count(
    records: Records,
    locations: dict[str, str],
    classified: pd.DataFrame,
    coverage: Coverage,
    gaps: list[Gap],
    audit: Audit,
    rule: Rule,
    period: PeriodName,
) -> Cohort:
    keep, definition = audit.store.keep, rule.definition
    final, left_out = _last_complete_period(coverage, period)
    end = expressions.day_number(last_day(final))
    diagnoses = keep(query.listed_diagnoses(records.diagnoses, classified))
    retested = keep(query.retested_people(records.positives))
    episodes = query.episodes(records.positives, retested, definition)
    infections = keep(
        query.infections(episodes, records.enrolment, locations, definition, coverage, gaps, end)
    )
    tally_infections(audit, infections, end, definition.episode_days)
    first_pasc = tally_diagnoses(audit, diagnoses, classified, end)

    counted = infections.filter(_.enrolled & (_.day <= end))
    firsts = keep(query.first_diagnoses(counted, diagnoses, rule))
    outcomes = query.with_outcomes(counted, firsts)
    periods = pd.period_range(as_date(min(coverage.first_infection, first_pasc)), final, freq=final.freq)
    grid = series.Grid(periods, locations if records.has_locations else None)
    encounters, pasc = query.encounters(diagnoses, definition), query.first_pasc_codes(diagnoses, infections)
    counts = series.count_series(grid, counted, outcomes, encounters, pasc, records.people, rule)
    follow_up, by_stratum = series.follow_up(outcomes, definition)
    return Cohort(
        counts=counts,
        periods=periods,
        follow_up=follow_up,
        follow_up_by_stratum=by_stratum,
        background=_background(query.year_before(counted, definition), diagnoses, rule),
        already_diagnosed=int(firsts.count(where=_.gap.isnull()).execute()),
        tallies=audit.tallies,
        rule=rule,
        simulated=records.simulated,
        left_out=left_out,
        notices=Notices().note(*_notes(audit, records, coverage, left_out)),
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


def _background(anchors: Table, diagnoses: Table, rule: Rule) -> Background:
    cases = query.first_diagnoses(anchors, diagnoses, rule).gap.count()
    return Background(int(anchors.count().execute()), int(cases.execute()))


def _notes(audit: Audit, records: Records, coverage: Coverage, left_out: pd.Period | None) -> Iterator[str]:
    yield from (*audit.store.notes, *records.notes, *coverage.notes)
    yield from (f"{tally.file}: {tally}." for tally in audit.tallies if tally.file)
    for tally in (tally for tally in audit.tallies if tally.reason == NOT_ENROLLED):
        yield f"Infections outside their person's enrolment are left out: {tally.count:,}."
    if left_out:
        yield (
            f"The records end on {day_label(as_date(coverage.last))}, so {period_label(left_out)} is left "
            f"out. If they cover all of it, give its last day with {option('through')}."
        )


def _blank_the_uncoded(cohort: Cohort, classified: pd.DataFrame) -> None:
    """Blank a series that matches nothing among codes that we can't read."""
    uncoded = classified["rows"][classified["uncoded"]].sum() / classified["rows"].sum()
    if uncoded > 0.5 and (classified["group"] < 0).all():
        blank(cohort.counts, CASES)
        cohort.notices.problem(
            "Most diagnoses have no ICD-10 code and none is on the code list, so Long COVID cases are left "
            f"blank. Give a list in the records' own codes with {option('codes')}, or add OMOP's vocabulary tables."
        )
    elif uncoded > MAX_UNCODED:
        cohort.notices.banner(
            f"Over {MAX_UNCODED:.0%} of the diagnoses have no ICD-10 code and are on no list, "
            "so cases may be missed."
        )
    if uncoded > 0.5 and (unseen := [name for name in ENCOUNTERS if not classified[name].any()]):
        unseen += [PASC_CASES] if "pasc_encounters" in unseen else []
        blank(cohort.counts, f"^(?:{'|'.join(unseen)})")
        cohort.notices.banner(
            f"No diagnosis has a code listed for {listing(unseen)}, and most have no ICD-10 code, so those "
            f"counts are blank. Give the records' own codes for the encounters with {option('codes')}."
        )


def _add_delay(cohort: Cohort) -> None:
    through = last_day(cohort.periods[-1])
    source = f"{'Simulated' if cohort.simulated else 'Health'} records through {day_label(through)}"
    try:
        cohort.delay = fit_delay(cohort.follow_up, cohort.follow_up_by_stratum, source, through)
    except FitError as error:
        cohort.notices.problem(f"No delay was fitted: {error}.")
        return
    if not cohort.follow_up.at_risk[-1]:
        cohort.notices.banner("Nobody was followed to the end of the window, so the share is extrapolated.")
    if cohort.follow_up.cases < MIN_FOR_OWN_DELAY:
        cohort.notices.banner(f"The delay rests on fewer than {MIN_FOR_OWN_DELAY} cases, and is rough.")
