"""Turn the zeros that only mean 'not recorded' into blanks, and tell readers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from longcast._cohort import ledger, series
from longcast._cohort.coverage import RECENT_DAYS, Coverage, as_date
from longcast._cohort.definition import ENCOUNTERS
from longcast._cohort.gaps import DIAGNOSES, FOLLOW_UP_DAYS, INFECTIONS, Hole
from longcast._cohort.result import Cohort
from longcast._core.calendar import day_label, first_days, last_days, period_label
from longcast._core.caller import option
from longcast._core.errors import listing

MOST_UNCODED = 0.05
MOST_HOLES_LISTED = 10
CASES = rf"^long_covid|^{series.SHORT_CASES}"
COUNTED_FROM = {
    INFECTIONS: rf"^covid_cases|^{series.SHORT_INFECTIONS}|^{series.UNLINKED}",
    DIAGNOSES: rf"{CASES}|^\w+_encounters$|^{series.PASC_CASES}",
}
AFTER_A_HOLE = {
    INFECTIONS: "Cases that follow the missing infections are missed too.",
    DIAGNOSES: "The delay uses no follow-up past such a gap, but old diagnoses may look new after it.",
}


def _blank(counts: pd.DataFrame, columns: str, rows: np.ndarray | bool = True) -> None:
    names = list(counts.filter(regex=columns))
    counts[names] = counts[names].mask(pd.Series(rows, counts.index), axis=0)


def blank_the_uncoded(cohort: Cohort, classified: pd.DataFrame) -> None:
    """Among codes that we can't read, finding none of a list says nothing."""
    uncoded = ledger.uncoded_rows(classified) / classified["rows"].sum()
    if uncoded > 0.5 and (classified["group"] < 0).all():
        _blank(cohort.counts, CASES)
        cohort.problems.append(
            "Most diagnoses have no ICD-10 code and none is on the code list, so Long COVID cases are left "
            f"blank. Give a list in the records' own codes with {option('codes')}, or add OMOP's vocabulary tables."
        )
    elif uncoded > MOST_UNCODED:
        cohort.cautions.append(
            f"Over {MOST_UNCODED:.0%} of the diagnoses have no ICD-10 code and are on no list, "
            "so cases may be missed."
        )
    if uncoded > 0.5 and (unseen := [name for name in ENCOUNTERS if not classified[name].any()]):
        unseen += [series.PASC_CASES] if "pasc_encounters" in unseen else []
        _blank(cohort.counts, f"^(?:{'|'.join(unseen)})")
        cohort.cautions.append(
            f"No diagnosis has a code listed for {listing(unseen)}, and most have no ICD-10 code, so those "
            f"counts are blank. Give the records' own codes for the encounters with {option('codes')}."
        )


def blank_the_unrecorded(cohort: Cohort, coverage: Coverage) -> None:
    counts = cohort.counts
    periods = pd.PeriodIndex(counts["date"], freq=cohort.periods.freq)
    firsts, lasts = first_days(periods).astype(int), last_days(periods).astype(int)
    if coverage.begins_late:
        _blank(counts, COUNTED_FROM[DIAGNOSES], firsts < coverage.first)
        cohort.cautions.append(
            f"Diagnoses begin in {as_date(coverage.first):%B %Y}, well after infections do. Cases and "
            "encounters are blank until then, and old diagnoses may look new in the year that follows."
        )
    places = counts.groupby("location").indices if "location" in counts else {}
    for table, columns in COUNTED_FROM.items():
        unknown, holes = np.zeros(len(counts), bool), []
        for hole in (hole for hole in coverage.holes if hole.table == table):
            rows = places.get(hole.location, slice(None))
            if (spoilt := hole.spoils(firsts[rows], lasts[rows])).any():
                unknown[rows] |= spoilt
                holes.append(hole)
        if holes:
            _blank(counts, columns, unknown)
            cohort.notes += map(_hole_note, holes[:MOST_HOLES_LISTED])
            cohort.cautions.append(_holes_caution(holes, periods[unknown].unique().sort_values()))
    stopped = any(
        hole.table == INFECTIONS and not hole.location and hole.last >= coverage.last
        for hole in coverage.holes
    )
    silence = coverage.last - coverage.last_infection
    if silence > (RECENT_DAYS if coverage.busy else FOLLOW_UP_DAYS) and not stopped:
        cohort.cautions.append(
            f"No infection is recorded after {as_date(coverage.last_infection):%B %Y}, although diagnoses "
            "go on. If testing or reporting stopped, the zeros that follow are not true zeros."
        )


def _hole_note(hole: Hole) -> str:
    return (
        f"Next to no {hole.table} are recorded{f' for {hole.location}' if hole.location else ''} from "
        f"{day_label(as_date(hole.first))} to {day_label(as_date(hole.last))}. Check the extract."
    )


def _holes_caution(holes: Sequence[Hole], periods: pd.PeriodIndex) -> str:
    """It names no location, since one may hold a single person."""
    table, places = holes[0].table, {hole.location for hole in holes}
    where = "" if None in places else f" at {len(places):,} of the locations"
    return (
        f"The {table} break off{where}, so the counts made from them are blank, and out of the totals, for "
        f"{listing(map(period_label, periods), 6)}. {AFTER_A_HOLE[table]}"
    )
