"""The case definition, written once for every engine. Dates become day numbers at the start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ibis
import numpy as np
import pandas as pd
from ibis import Table, _
from ibis.expr.types import BooleanValue

from longcast._cohort import expressions
from longcast._cohort.code_lists import EXCLUSIONS, FLAGGED, CodeList
from longcast._cohort.codes import HISTORY, category, is_icd_10
from longcast._cohort.coverage import Coverage
from longcast._cohort.definition import ENCOUNTERS, PANDEMIC, REINFECTION, Definition, factor_column
from longcast._cohort.gaps import DIAGNOSES, Gap, between_gaps
from longcast._cohort.row_accounting import UNCODED, UNLISTED, USED
from longcast._cohort.strata import AGE_GROUPS

# Of several positive results in one infection, any may show the admission; the rest describe its start.
_ANY_TIME = factor_column("hospitalized")


@dataclass(frozen=True)
class Rule:
    definition: Definition
    codes: CodeList


def factors_of(rows: Table) -> list[str]:
    return [name for name in rows.columns if name.startswith(factor_column(""))]


def classify(distinct: pd.DataFrame, rule: Rule) -> pd.DataFrame:
    """Return `Records.codes` with a row a code: its `category` and `group` as numbers (-1 for none), and its lists.

    A code on no list still has a category if a listed one shares it, because it then counts in the look-back.
    So does a history of a diagnosis; one that is suspected or ruled out counts nowhere.
    Of several codes in a cell, the one of most use `leads`, and only it has the cell's `rows`.
    """
    distinct = distinct.explode("meaning").reset_index(names="cell")
    codes, (meaning, qualifier) = rule.codes, (distinct["meaning"].str[i] for i in (0, 1))
    codes.refuse_rounded(meaning)
    group = meaning.map(codes.group).map({name: i for i, name in enumerate(codes.groups)})
    categories = meaning.map(lambda code: category(code, rule.definition.category_length))
    numbers = categories.map({name: i for i, name in enumerate(sorted(set(categories[group.notna()])))})
    lists = pd.DataFrame({name: [codes.is_on(name, code) for code in meaning] for name in FLAGGED})
    is_current, has_stood = qualifier == "", qualifier.isin(["", HISTORY])
    classified = distinct.assign(
        meaning=meaning,
        qualifier=qualifier,
        group=group.where(is_current).fillna(-1).astype("int16"),
        category=numbers.where(has_stood).fillna(-1).astype("int32"),
        **{name: lists[name] & (has_stood if name == EXCLUSIONS else is_current) for name in FLAGGED},
    )
    matters = (classified["category"] >= 0) | classified[list(FLAGGED)].any(axis=1)
    is_listed, is_icd = numbers.notna() | lists.any(axis=1), meaning.map(is_icd_10)
    fate = np.select([matters, is_listed, is_icd], [USED, qualifier, UNLISTED], UNCODED)
    # A misdated U09.9 is dropped, and the rest of its row is not.
    use = 8 * matters - 4 * classified["pasc_encounters"] + 2 * is_listed + is_icd
    leads = classified.index.isin(use.groupby(classified["cell"]).idxmax())
    return classified.assign(fate=fate, leads=leads, rows=classified["rows"] * leads)


def listed_diagnoses(diagnoses: Table, classified: pd.DataFrame) -> Table:
    """Return a row for each code that can change a count."""
    keys = [name for name in diagnoses.columns if name in classified.columns]
    kinds = {"group": "int16", "category": "int32", **dict.fromkeys([*FLAGGED, "leads"], "boolean")}
    schema = {**{key: diagnoses[key].type().copy(nullable=True) for key in keys}, **kinds}
    lookup = ibis.memtable(classified.loc[classified["fate"] == USED, list(schema)], schema=schema)
    rows = diagnoses.join(lookup, keys).select(
        "person_id", *kinds, day=expressions.day_numbers(_.date), inpatient=_.inpatient.fill_null(False)
    )
    # A U09.9 from before the pandemic is misdated, and would hide the person's true first one.
    return rows.filter(~_.pasc_encounters | (_.day >= expressions.day_number(PANDEMIC)))


def retested_people(positives: Table) -> Table:
    """Return the people with several results. The many others need none of the sorting that finds episodes."""
    results = positives.group_by("person_id").aggregate(results=_.count())
    return results.filter(_.results > 1).select("person_id")


def episodes(positives: Table, retested: Table, definition: Definition) -> Table:
    """Return a row an infection. A positive result soon enough after the one before belongs to it."""
    rows, factors = positives.mutate(day=expressions.day_numbers(_.date)), factors_of(positives)
    in_order = ibis.window(group_by="person_id", order_by="day")
    so_far = ibis.range_window(preceding=None, following=0, group_by="person_id", order_by="day")
    several = rows.semi_join(retested, "person_id").mutate(wait=_.day - _.day.lag().over(in_order))
    begins = _.wait.isnull() | (_.wait > definition.episode_days)
    several = (
        several.mutate(began=begins.ifelse(_.day, None).max().over(so_far))
        .group_by("person_id", "began")
        .aggregate(
            date=_.date.min(),
            positives=_.count(),
            **{name: _[name].max(where=None if name == _ANY_TIME else _.day == _.began) for name in factors},
        )
        .rename(day="began")
        .mutate(previous_day=_.day.lag().over(in_order), next_day=_.day.lead().over(in_order))
    )
    single = rows.anti_join(retested, "person_id").mutate(
        positives=ibis.literal(1, "int64"), previous_day=ibis.null("int32"), next_day=ibis.null("int32")
    )
    return single.select(*several.columns).cast(several.schema()).union(several)


def infections(
    rows: Table,
    enrolment: Table,
    locations: Mapping[str, str],
    definition: Definition,
    coverage: Coverage,
    gaps: Sequence[Gap],
    last_day: int,
) -> Table:
    """Add to each of the `episodes` its factors, the days of history before it, and how long it was watched.

    `watched` ends with the window, the data or the enrolment. `followed` also ends where a
    reinfection's window opens, or at a gap in the diagnoses, and `history` begins after one.
    An infection that is not `enrolled` lacks its person's location and factors.
    """
    spells = enrolment.rename(enrolled_id="person_id")
    # With a column of each table on one side of a comparison, DuckDB before 2 compares every pair of rows.
    inside = rows.day.between(spells.start.fill_null(0), spells.end.fill_null(expressions.FAR))
    rows = rows.left_join(spells, [rows.person_id == spells.enrolled_id, inside])
    if gaps := [gap for gap in gaps if gap.table == DIAGNOSES]:
        stretches = ibis.memtable(between_gaps(gaps, locations))
        opens = (rows.day + definition.first_day).between(stretches.resumed, stretches.next_gap_ends)
        rows = rows.left_join(stretches, [rows.location.fill_null("") == stretches.written, opens])
    start = rows.start.fill_null(coverage.first)
    history = rows.day - (ibis.greatest(start, coverage.first) if coverage.busy else start)
    watched = ibis.least(rows.end.fill_null(last_day), last_day, rows.day + definition.last_day) - rows.day
    until_next = (rows.next_day - rows.day + definition.first_day - 1).fill_null(definition.last_day)
    followed = ibis.least(watched, until_next)
    if coverage.begins_late:
        # A window that opened before the diagnoses begin was not followed from its start.
        followed = (rows.day + definition.first_day >= coverage.first).ifelse(followed, -1)
    if gaps:
        followed = ibis.least(followed, (rows.unbroken_until - rows.day).fill_null(followed))
        since_wait = (rows.day > rows.unbroken_until).ifelse(0, rows.day - rows.resumed)
        history = ibis.least(history, since_wait.fill_null(history))
    derived = {"reinfection": rows.previous_day.notnull().cast("int32")}
    if "born" in rows.columns:
        age = (expressions.digits(rows.date) - rows.born) // 10_000
        derived["age_group"] = ibis.cases(*((age.between(*ages), name) for name, ages in AGE_GROUPS.items()))
    return rows.select(
        "person_id",
        "day",
        "location",
        "positives",
        enrolled=rows.enrolled_id.notnull(),
        history=history,
        watched=watched,
        followed=followed,
        **{name: rows[name] for name in factors_of(rows)} | {factor_column(k): v for k, v in derived.items()},
    )


def _is_excluded(anchors: Table, diagnoses: Table, rule: Rule) -> Table:
    """Add whether each `person_id` has a code of the exclusion list in the look-back before its `day`."""
    if not rule.codes.flagged[EXCLUSIONS]:
        return anchors.mutate(is_excluded=False)
    before = anchors.join(diagnoses.filter(_[EXCLUSIONS]).select("person_id", coded=_.day), "person_id")
    before = before.filter((_.day - _.coded).between(1, rule.definition.lookback_days))
    excluded = before.select(excluded_id=_.person_id, excluded_day=_.day).distinct()
    joined = anchors.left_join(excluded, [("person_id", "excluded_id"), ("day", "excluded_day")])
    return joined.select(*anchors.columns, is_excluded=_.excluded_id.notnull())


def _confirming(rows: Table, is_code: BooleanValue, keys: Sequence[str], definition: Definition) -> Table:
    """Add whether each row `counts`: a code does, if the first of its kind is `confirm_days` older."""
    if definition.confirm_days:
        first = is_code.ifelse(rows.day, None).min().over(group_by=list(keys))
        is_code &= rows.day >= first + definition.confirm_days
    return rows.mutate(counts=is_code)


def first_diagnoses(anchors: Table, diagnoses: Table, rule: Rule) -> Table:
    """Return, for each person with a listed diagnosis in a window, the first that makes a case, or nulls.

    `anchors` has `person_id`, `day` and `watched`. The result has the diagnosis's `day`, its `wait` from the
    latest anchor that it qualifies for, its `group` (the first by name, of several), and whether any `was_new`.
    """
    definition, groups = rule.definition, len(rule.codes.groups)
    waits, keys = definition.last_day + 1, ["person_id", "anchor", "category"]
    anchors = _is_excluded(anchors.select("person_id", "watched", "day"), diagnoses, rule).rename(
        anchor="day"
    )
    pairs = anchors.join(diagnoses.filter(_.category >= 0), "person_id").mutate(wait=_.day - _.anchor)
    pairs = pairs.filter(_.wait.between(-definition.lookback_days, _.watched))
    pairs = _confirming(pairs, (pairs.group >= 0) & (pairs.wait >= definition.first_day), keys, definition)
    # One number that sorts by day, then wait, then group, so that a minimum picks all three.
    order = (_.day.cast("int64") * waits + _.wait) * groups + _.group
    by_category = pairs.group_by(*keys, "is_excluded").aggregate(
        is_new=_.wait.min() >= 0, first=order.min(where=_.counts)
    )
    by_person = by_category.filter(_["first"].notnull()).group_by("person_id")
    return by_person.aggregate(
        first=_["first"].min(where=_.is_new & ~_.is_excluded), was_new=_.is_new.any()
    ).select(
        "person_id",
        "was_new",
        day=_["first"] // (waits * groups),
        wait=_["first"] // groups % waits,
        group=_["first"] % groups,
    )


def with_outcomes(counted: Table, firsts: Table) -> Table:
    """Add to each infection the `wait` to the diagnosis tied to it, if any, and that diagnosis's `group`."""
    cases = firsts.select("wait", "group", case_id=_.person_id, infected=_.day - _.wait)
    joined = counted.left_join(cases, [counted.person_id == cases.case_id, counted.day == cases.infected])
    return joined.drop("case_id", "infected")


def year_before(counted: Table, definition: Definition) -> Table:
    """Return anchors a window before each first infection, where the records cover their look-back."""
    shift = definition.last_day + 1
    first = counted[REINFECTION] == 0
    return counted.filter(first & (_.history >= shift + definition.lookback_days)).select(
        "person_id", day=_.day - shift, watched=ibis.literal(definition.last_day)
    )


def encounters(diagnoses: Table, definition: Definition) -> Table:
    """Return a row for each person and day with an encounter, and 1 or 0 for each series."""
    rows = diagnoses.filter(ibis.or_(*(diagnoses[series] for series in ENCOUNTERS)))
    rows = rows if definition.inpatient_encounters else rows.filter(~_.inpatient)
    return rows.group_by("person_id", "day").aggregate(
        **{series: rows[series].cast("int32").max() for series in ENCOUNTERS}
    )


def first_pasc_codes(diagnoses: Table, all_infections: Table, rule: Rule) -> Table:
    """Apply the second definition. A code is unlinked if no infection is recorded on or before its day."""
    coded = diagnoses.filter(_.pasc_encounters)
    coded = _confirming(coded, coded.pasc_encounters, ["person_id"], rule.definition).filter(_.counts)
    coded = coded.group_by("person_id").aggregate(day=_.day.min())
    coded = _is_excluded(coded, diagnoses, rule).filter(~_.is_excluded)
    infected = (
        all_infections.semi_join(coded, "person_id").group_by("person_id").aggregate(infected=_.day.min())
    )
    return coded.left_join(infected, "person_id").select(
        "person_id", "day", unlinked=(_.infected > _.day).fill_null(True)
    )
