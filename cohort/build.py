"""From records to a cohort: check them, apply the definition, count, and fit the delay."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

import pandas as pd
from ibis import Table, _

from longcast._cohort import expressions, ledger, query, series
from longcast._cohort.audit import MAX_REJECTED, Audit
from longcast._cohort.blanks import blank_the_uncoded, blank_the_unrecorded
from longcast._cohort.coverage import Coverage, as_date, find_coverage
from longcast._cohort.definition import slug
from longcast._cohort.delay_fit import FEWEST_FOR_OWN_DELAY, fit_delay
from longcast._cohort.omop import read_omop
from longcast._cohort.query import Rule
from longcast._cohort.records import TABLES, Records, read_records
from longcast._cohort.result import Background, Cohort
from longcast._cohort.stores import RecordsSource, open_store
from longcast._core.calendar import day_label, frequency, last_day, period_label
from longcast._core.caller import option
from longcast._core.counts import SIMULATED_DATA
from longcast._core.errors import FitError, InputError, listing
from longcast._core.options import ParseOptions, PeriodName


@dataclass(frozen=True)
class Options:
    rule: Rule
    period: PeriodName = "month"
    through: date | None = None
    by: Sequence[str] = ()
    location: str | None = None
    schema: str | None = None
    max_rejected: float = MAX_REJECTED
    parsing: ParseOptions = field(default_factory=ParseOptions)


def build_cohort(source: RecordsSource, options: Options) -> Cohort:
    with open_store(source, options.schema) as store:
        audit = Audit(store, options.parsing, options.max_rejected)
        records = _read(audit, options)
        locations = series.location_names(records.people) if records.has_locations else {"": ""}
        coverage = find_coverage(records, locations, options.through)
        classified = query.classify(records.codes, options.rule)
        cohort = _count(records, locations, classified, coverage, audit, options)
    blank_the_uncoded(cohort, classified)
    blank_the_unrecorded(cohort, coverage)
    _add_delay(cohort)
    if cohort.simulated:
        cohort.counts[SIMULATED_DATA] = 1
    return cohort


def _read(audit: Audit, options: Options) -> Records:
    store = audit.store
    by = [name for name in options.by if slug(name) != "reinfection"]
    missing = [table for table in TABLES if not store.has(table)]
    if not missing:
        return read_records(audit, by, options.location)
    if store.has("person") and store.has("condition_occurrence"):
        return read_omop(audit, options.rule, by, options.location)
    raise InputError(
        f"{store.name} has no table named {listing(missing)}. Records are the tables {listing(TABLES)} "
        "(as CSV, Parquet or Excel files, or in a database), or OMOP's person and condition_occurrence."
    )


def _count(
    records: Records,
    locations: dict[str, str],
    classified: pd.DataFrame,
    coverage: Coverage,
    audit: Audit,
    options: Options,
) -> Cohort:
    keep, rule, definition = audit.store.keep, options.rule, options.rule.definition
    final, left_out = _last_complete_period(coverage, options.period)
    end = expressions.day_number(last_day(final))
    diagnoses = keep(query.listed_diagnoses(records.diagnoses, classified))
    retested = keep(query.retested_people(records.positives))
    episodes = query.episodes(records.positives, retested, definition)
    infections = keep(query.infections(episodes, records.enrolment, locations, definition, coverage, end))
    ledger.tally_infections(audit, infections, end, definition.episode_days)
    first_pasc = ledger.tally_diagnoses(audit, diagnoses, classified, end)

    counted = infections.filter(_.enrolled & (_.day <= end))
    firsts = keep(query.first_diagnoses(counted, diagnoses, rule))
    outcomes = query.with_outcomes(counted, firsts)
    periods = pd.period_range(as_date(min(coverage.first_infection, first_pasc)), final, freq=final.freq)
    grid = series.Grid(periods, locations if records.has_locations else None)
    encounters, pasc = query.encounters(diagnoses, definition), query.first_pasc_codes(diagnoses, infections)
    return Cohort(
        series.count_series(grid, counted, outcomes, encounters, pasc, records.people, rule),
        periods,
        *series.follow_up(outcomes, definition),
        background=_background(query.year_before(counted, definition), diagnoses, rule),
        already_diagnosed=int(firsts.count(where=_.gap.isnull()).execute()),
        tallies=audit.tallies,
        rule=rule,
        simulated=records.simulated,
        left_out=left_out,
        notes=list(_notes(audit, records, coverage, left_out)),
    )


def _last_complete_period(coverage: Coverage, period: PeriodName) -> tuple[pd.Period, pd.Period | None]:
    """That period, and the one after it if the records reach into it."""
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
    for tally in (tally for tally in audit.tallies if tally.reason == ledger.NOT_ENROLLED):
        yield f"Infections outside their person's enrolment are left out: {tally.count:,}."
    if left_out:
        yield (
            f"The records end on {day_label(as_date(coverage.last))}, so {period_label(left_out)} is left "
            f"out. If they cover all of it, give its last day with {option('through')}."
        )


def _add_delay(cohort: Cohort) -> None:
    through = last_day(cohort.periods[-1])
    source = f"{'Simulated' if cohort.simulated else 'Health'} records through {day_label(through)}"
    try:
        cohort.delay = fit_delay(cohort.follow_up, cohort.follow_up_by_stratum, source, through)
    except FitError as error:
        cohort.problems.append(f"No delay was fitted: {error}.")
        return
    if not cohort.follow_up.at_risk[-1]:
        cohort.cautions.append("Nobody was followed to the end of the window, so the share is extrapolated.")
    if cohort.follow_up.cases < FEWEST_FOR_OWN_DELAY:
        cohort.cautions.append(f"The delay rests on fewer than {FEWEST_FOR_OWN_DELAY} cases, and is rough.")
