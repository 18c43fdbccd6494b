"""The case definition, written once for every engine. Dates become day numbers at the start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ibis
import pandas as pd
from ibis import Table, _

from longcast._cohort import expressions
from longcast._cohort.codes import CodeList, category, is_icd_10
from longcast._cohort.coverage import Coverage
from longcast._cohort.definition import ENCOUNTERS, PANDEMIC, Definition
from longcast._cohort.gaps import DIAGNOSES, Gap, between_gaps
from longcast._cohort.records import factor_column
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
    """`Records.codes` with a row a code: its `category` and `group` as numbers (-1 for none) and its series.

    A code on no list still has a category if a listed one shares it, because it then counts in the look-back.
    Of several codes in a cell, the one of most use `leads`, and only it has the cell's `rows`.
    """
    distinct = distinct.explode("meaning").reset_index(names="cell")
    codes, meanings = rule.codes, distinct["meaning"]
    group = meanings.map(codes.group).map({name: i for i, name in enumerate(codes.groups)})
    categories = meanings.map(lambda code: category(code, rule.definition.category_length))
    listed = {name: i for i, name in enumerate(sorted(set(categories[group.notna()])))}
    classified = distinct.assign(
        group=group.fillna(-1).astype("int16"),
        category=categories.map(listed).fillna(-1).astype("int32"),
        **{series: [codes.is_encounter(code, series) for code in meanings] for series in ENCOUNTERS},
    )
    matters, is_icd = (
        (classified["category"] >= 0) | classified[list(ENCOUNTERS)].any(axis=1),
        meanings.map(is_icd_10),
    )
    # A misdated U09.9 is dropped, and the rest of its row is not.
    use = 4 * matters - 2 * classified["pasc_encounters"] + is_icd
    leads = classified.index.isin(use.groupby(classified["cell"]).idxmax())
    return classified.assign(
        matters=matters, uncoded=~matters & ~is_icd, leads=leads, rows=classified["rows"] * leads
    )


def listed_diagnoses(diagnoses: Table, classified: pd.DataFrame) -> Table:
    """A row for each code that can change a count."""
    keys = [name for name in diagnoses.columns if name in classified.columns]
    kinds = {"group": "int16", "category": "int32", **dict.fromkeys([*ENCOUNTERS, "leads"], "boolean")}
    schema = {**{key: diagnoses[key].type().copy(nullable=True) for key in keys}, **kinds}
    lookup = ibis.memtable(classified.loc[classified["matters"], list(schema)], schema=schema)
    rows = diagnoses.join(lookup, keys).select(
        "person_id", *kinds, day=expressions.day_numbers(_.date), inpatient=_.inpatient.fill_null(False)
    )
    # A U09.9 from before the pandemic is misdated, and would hide the person's true first one.
    return rows.filter(~_.pasc_encounters | (_.day >= expressions.day_number(PANDEMIC)))


def retested_people(positives: Table) -> Table:
    """Most people have one result, and need none of the sorting that finds episodes."""
    results = positives.group_by("person_id").aggregate(results=_.count())
    return results.filter(_.results > 1).select("person_id")


def episodes(positives: Table, retested: Table, definition: Definition) -> Table:
    """One row an infection. A positive result soon enough after the one before belongs to its infection."""
    rows, factors = positives.mutate(day=expressions.day_numbers(_.date)), factors_of(positives)
    in_order = ibis.window(group_by="person_id", order_by="day")
    so_far = ibis.range_window(preceding=None, following=0, group_by="person_id", order_by="day")
    several = rows.semi_join(retested, "person_id").mutate(gap=_.day - _.day.lag().over(in_order))
    begins = _.gap.isnull() | (_.gap > definition.episode_days)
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
    """Each of the `episodes` with its factors, the days of history before it, and how long it was watched.

    `watched` ends with the window, the data or the enrolment. `followed` also ends where a
    reinfection's window opens, or at a gap in the diagnoses, and `history` begins after one.
    An infection that is not `enrolled` lacks its person's location and factors.
    """
    spells = enrolment.rename(enrolled_id="person_id")
    inside = rows.day.between(spells.start.fill_null(0), spells.end.fill_null(rows.day))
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
        since_gap = (rows.day > rows.unbroken_until).ifelse(0, rows.day - rows.resumed)
        history = ibis.least(history, since_gap.fill_null(history))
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


def first_diagnoses(anchors: Table, diagnoses: Table, rule: Rule) -> Table:
    """For each person with a listed diagnosis in a window: the first new one, or nulls if none was new.

    `anchors` has `person_id`, `day` and `watched`. The result has the diagnosis's `day`, its `gap` from
    the latest anchor that it qualifies for, and its `group`, the first by name if there are several.
    """
    definition, groups = rule.definition, len(rule.codes.groups)
    gaps = definition.last_day + 1
    anchors = anchors.select("person_id", "watched", anchor=_.day)
    pairs = anchors.join(diagnoses.filter(_.category >= 0), "person_id").mutate(gap=_.day - _.anchor)
    pairs = pairs.filter(_.gap.between(-definition.lookback_days, _.watched))
    # One number that sorts by day, then gap, then group, so that a minimum picks all three.
    order = (_.day.cast("int64") * gaps + _.gap) * groups + _.group
    by_category = pairs.group_by("person_id", "anchor", "category").aggregate(
        is_new=_.gap.min() >= 0, first=order.min(where=(_.group >= 0) & (_.gap >= definition.first_day))
    )
    by_person = by_category.filter(_["first"].notnull()).group_by("person_id")
    return by_person.aggregate(first=_["first"].min(where=_.is_new)).select(
        "person_id",
        day=_["first"] // (gaps * groups),
        gap=_["first"] // groups % gaps,
        group=_["first"] % groups,
    )


def with_outcomes(counted: Table, firsts: Table) -> Table:
    """Each infection with the `gap` to the diagnosis tied to it, if any, and that diagnosis's `group`."""
    cases = firsts.select("gap", "group", case_id=_.person_id, infected=_.day - _.gap)
    joined = counted.left_join(cases, [counted.person_id == cases.case_id, counted.day == cases.infected])
    return joined.drop("case_id", "infected")


def year_before(counted: Table, definition: Definition) -> Table:
    """Anchors one window before each first infection, where the records reach back through its look-back."""
    shift = definition.last_day + 1
    first = counted[factor_column("reinfection")] == 0
    return counted.filter(first & (_.history >= shift + definition.lookback_days)).select(
        "person_id", day=_.day - shift, watched=ibis.literal(definition.last_day)
    )


def encounters(diagnoses: Table, definition: Definition) -> Table:
    """One row for each person and day with an encounter, and 1 or 0 for each series."""
    rows = diagnoses.filter(ibis.or_(*(diagnoses[series] for series in ENCOUNTERS)))
    rows = rows if definition.inpatient_encounters else rows.filter(~_.inpatient)
    return rows.group_by("person_id", "day").aggregate(
        **{series: rows[series].cast("int32").max() for series in ENCOUNTERS}
    )


def first_pasc_codes(diagnoses: Table, all_infections: Table) -> Table:
    """The second definition. A code is unlinked if no infection is recorded on or before its day."""
    coded = diagnoses.filter(_.pasc_encounters).group_by("person_id").aggregate(day=_.day.min())
    infected = (
        all_infections.semi_join(coded, "person_id").group_by("person_id").aggregate(infected=_.day.min())
    )
    return coded.left_join(infected, "person_id").select(
        "person_id", "day", unlinked=(_.infected > _.day).fill_null(True)
    )
