"""OMOP's clinical tables as people, enrolment, positive results and diagnoses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

import ibis
import pandas as pd
from ibis import Table, _
from ibis.expr.types import BooleanValue, Value

from longcast._cohort import expressions
from longcast._cohort.codes import POST_COVID, slug
from longcast._cohort.definition import PANDEMIC, factor_column
from longcast._cohort.omop.vocabulary import CONDITION_KEYS, SPECIMEN_COLLECTION, Vocabulary
from longcast._cohort.query import Rule
from longcast._cohort.records import Records, distinct_codes, named_column
from longcast._cohort.row_accounting import Audit, row_number
from longcast._cohort.stores import RawTable
from longcast._cohort.strata import LEVELS
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.notices import Notices
from longcast._core.tables import ROW

SEXES = {8532: "female", 8507: "male"}
RACES = {8515: "asian", 8516: "black", 8527: "white"}
HISPANIC = 38003563
NO_RACE = (0, 8552)  # no matching concept, and unknown
INPATIENT_VISITS = (9201, 262)
POSITIVE = (9191, 45884084, 4126681, 45877985, 4181412, 45879438, 45881802)  # those that N3C accepts
NEGATIVE = (9189, 45878583, 9190, 45880296, 4132135, 45884086)
UNCLEAR = "result neither positive nor negative"
COVID_CVX_CODES = (
    207,
    208,
    *range(210, 214),
    217,
    218,
    219,
    221,
    225,
    227,
    228,
    229,
    230,
    300,
    301,
    302,
    *range(308, 314),
)


def _concept(rows: Table, column: str) -> Value:
    """Return a column of concepts. 0 is OMOP's own word for no concept."""
    return (
        expressions.number(rows[column]).fill_null(0) if column in rows.columns else ibis.literal(0)
    ).cast("int64")


def _text(rows: Table, column: str) -> Value:
    return expressions.text(rows[column]).fill_null("") if column in rows.columns else ibis.literal("")


def _named(concept: Value, names: Mapping[int, str]) -> list[tuple[BooleanValue, str]]:
    return [(concept == number, name) for number, name in names.items()]


def _open(audit: Audit, table: str, required: Sequence[str], optional: Sequence[str] = ()) -> RawTable:
    raw = audit.store.open(table, ["person_id", f"{table}_id", *required], optional)
    if ROW in raw.rows.columns:
        return raw
    # A database has no row numbers, so the table's own key shows where a fault is.
    return replace(raw, rows=raw.rows.mutate(**{ROW: expressions.number(raw.rows[f"{table}_id"])}))


def read_omop(
    audit: Audit, rule: Rule, by: Sequence[str], location: str | None, vocabulary_schema: str | None
) -> Records:
    concepts = audit.store.in_schema(vocabulary_schema) if vocabulary_schema else audit.store
    if vocabulary_schema and not concepts.has("concept"):
        raise InputError(f"{concepts.name} has no table named concept. Check {option('vocabulary_schema')}.")
    vocabulary, notices = Vocabulary(concepts), Notices()
    people, has_locations = _people(audit, by, location)
    stays = _stays(audit, people) if audit.store.has("visit_occurrence") else None
    diagnoses = _diagnoses(audit, people, stays)
    codes = distinct_codes(diagnoses, CONDITION_KEYS)
    codes["meaning"] = vocabulary.meanings(codes, rule.codes)

    is_acute, is_post_covid, is_qualified = (
        pd.Series([any(map(test, meaning)) for meaning in codes["meaning"]], dtype=bool)
        for test in (
            lambda one: one.code == "U071",
            lambda one: one.code == POST_COVID,
            lambda one: one.qualifier,
        )
    )
    is_covid = codes["concept"].isin(vocabulary.covid_conditions()) | is_acute
    is_specimen = is_covid & (codes["source_concept"] == SPECIMEN_COLLECTION)
    if specimens := codes["rows"][is_specimen].sum():
        audit.count("diagnoses", "specimen collection mapped to COVID-19, not an infection", specimens)
        notices.note(f"{specimens:,} of the COVID-19 conditions record only a specimen collection; left out.")
    # Where U09.9 was mapped to COVID-19 itself, the source code still tells them apart.
    diagnosed = _diagnosed(diagnoses, codes[is_covid & ~is_specimen & ~is_post_covid & ~is_qualified])
    positives = diagnosed.filter(_.date >= PANDEMIC)
    too_early = diagnosed.count(where=_.date < PANDEMIC).execute()
    audit.count("infections", f"COVID-19 condition dated before {PANDEMIC.year}", too_early)
    if audit.store.has("measurement"):
        positives = positives.union(_positive_tests(audit, people, vocabulary, notices))
        if not concepts.has("concept") and not concepts.has("concept_ancestor"):
            notices.banner(
                "Without OMOP's concept table, most SARS-CoV-2 tests can't be told from other measurements, so "
                f"infections may be missed. Add the table, or name its schema with {option('vocabulary_schema')}."
            )
    positives = audit.store.keep(positives)
    doses = _first_doses(audit, people, vocabulary)
    return Records(
        people=people,
        enrolment=_enrolment(audit, people),
        positives=_flagged(positives, stays, doses, rule.definition.hospital_days),
        diagnoses=diagnoses,
        codes=codes[~is_specimen],
        has_locations=has_locations,
        notices=notices,
    )


def _people(audit: Audit, by: Sequence[str], location: str | None) -> tuple[Table, bool]:
    birth = ("year_of_birth", "month_of_birth", "day_of_birth")
    usual = [*birth, "gender_concept_id", "race_concept_id", "ethnicity_concept_id", "location_id"]
    raw = audit.store.open("person", ["person_id"], usual, others=bool(by or location))
    derived = set(LEVELS) - {"rank"}
    named = [
        named_column(name, option("by"), raw.rows.columns, "person")
        for name in by
        if slug(name) not in derived
    ]
    place = location and named_column(location, option("location"), raw.rows.columns, "person")
    rows = audit.people("person", raw, [], [*usual, *named, *filter(None, [place])])
    where = expressions.text(rows[place]) if place else ibis.null("string")
    if not place and "location_id" in rows.columns and audit.store.has("location"):
        addresses = audit.store.open("location", ["location_id"], ["state"]).rows
        states = addresses.group_by(_place=_concept(addresses, "location_id")).aggregate(
            _state=_text(addresses, "state").max()
        )
        rows = rows.left_join(states, _concept(rows, "location_id") == states["_place"])
        where = rows["_state"].nullif("")
    year, month, day = (_concept(rows, part).cast("int32") for part in birth)
    race = _concept(rows, "race_concept_id")
    people = rows.select(
        "person_id",
        *row_number(rows),
        # Only its parts are compared, so the date need not exist. An unknown birthday is taken as mid-year.
        born=(year.nullif(0) * 100 + month.nullif(0).fill_null(7)) * 100 + day.nullif(0).fill_null(1),
        location=where,
        **{
            factor_column("sex"): ibis.cases(*_named(_concept(rows, "gender_concept_id"), SEXES)),
            factor_column("race_ethnicity"): ibis.cases(
                (_concept(rows, "ethnicity_concept_id") == HISPANIC, "hispanic"),
                *_named(race, RACES),
                (race.notin(NO_RACE), "other"),
            ),
            **{factor_column(name): expressions.text(rows[name]) for name in named},
        },
    )
    return people, bool(people.location.count().execute())


def _enrolment(audit: Audit, people: Table) -> Table:
    """Return the people with their observation periods, joined where they overlap or touch."""
    if not audit.store.has("observation_period"):
        return people.mutate(start=ibis.null("int32"), end=ibis.null("int32"))
    start, end = "observation_period_start_date", "observation_period_end_date"
    raw = _open(audit, "observation_period", [start, end])
    periods = audit.events("observation_period", raw, people, start, other_dates=[end])
    periods = periods.select(
        "person_id",
        start=expressions.day_numbers(_[start]),
        end=expressions.day_numbers(_[end].fill_null(date.today())),
    )
    periods = periods.group_by("person_id", "start").aggregate(end=_.end.max())
    so_far = ibis.cumulative_window(group_by="person_id", order_by="start")
    periods = periods.mutate(reach=_.end.max().over(so_far))
    periods = periods.mutate(before=_.reach.lag().over(group_by="person_id", order_by="start"))
    periods = periods.mutate(start=(_.start <= _.before + 1).ifelse(None, _.start).max().over(so_far))
    periods = periods.group_by("person_id", "start").aggregate(end=_.end.max())
    return audit.store.keep(people.join(periods, "person_id"))


def _stays(audit: Audit, people: Table) -> Table:
    start, end = "visit_start_date", "visit_end_date"
    raw = _open(audit, "visit_occurrence", ["visit_concept_id", start], [end])
    raw = raw.where(_concept(raw.rows, "visit_concept_id").isin(INPATIENT_VISITS))
    stays = audit.events("visit_occurrence", raw, people, start, other_dates=[end])
    left = stays[end].fill_null(stays[start]) if end in stays.columns else stays[start]
    return audit.store.keep(
        stays.select(
            "person_id",
            visit=_concept(stays, "visit_occurrence_id"),
            admitted=expressions.day_numbers(stays[start]),
            left=expressions.day_numbers(left),
        )
    )


def _diagnoses(audit: Audit, people: Table, stays: Table | None) -> Table:
    optional = ["condition_source_concept_id", "condition_source_value", "visit_occurrence_id"]
    optional += ["condition_status_concept_id", "condition_status_source_value"]
    raw = _open(audit, "condition_occurrence", ["condition_concept_id", "condition_start_date"], optional)
    rows = audit.events("diagnoses", raw, people, "condition_start_date")
    rows = rows.select(
        "person_id",
        ROW,
        date="condition_start_date",
        status_concept=_concept(rows, "condition_status_concept_id"),
        status=_text(rows, "condition_status_source_value"),
        concept=_concept(rows, "condition_concept_id"),
        source_concept=_concept(rows, "condition_source_concept_id"),
        source_value=_text(rows, "condition_source_value"),
        visit=_concept(rows, "visit_occurrence_id"),
    )
    if stays is None:
        return rows.mutate(inpatient=ibis.literal(False))
    visits = stays.select(stay="visit").distinct()
    return rows.left_join(visits, rows.visit == visits.stay).mutate(inpatient=_.stay.notnull())


def _diagnosed(diagnoses: Table, covid: pd.DataFrame) -> Table:
    schema = {key: diagnoses[key].type().copy(nullable=True) for key in CONDITION_KEYS}
    wanted = ibis.memtable(covid[list(schema)], schema=schema)
    return diagnoses.join(wanted, list(schema)).select("person_id", "date")


def _positive_tests(audit: Audit, people: Table, vocabulary: Vocabulary, notices: Notices) -> Table:
    required = ["measurement_concept_id", "measurement_date"]
    raw = _open(audit, "measurement", required, ["value_as_concept_id", "value_source_value"])
    test, value = (_concept(raw.rows, name) for name in ("measurement_concept_id", "value_as_concept_id"))
    tests, found = vocabulary.covid_tests()
    stated = ibis.cases((value.isin(POSITIVE), 1), (value.isin(NEGATIVE), 0))
    written = expressions.result(_text(raw.rows, "value_source_value").re_replace("^[0-9.]+$", ""))
    result = ibis.coalesce(stated, written, test.isin(sorted(found)).ifelse(1, -1))
    is_test = test.isin(sorted(tests))
    results = distinct_codes(raw.rows.filter(is_test).select(result=result), ["result"]).set_index("result")[
        "rows"
    ]
    audit.count("measurement", "negative result", results.get(0, 0))
    audit.count("measurement", UNCLEAR, results.get(-1, 0))
    if results.get(-1, 0) > results.get(1, 0):
        notices.banner(
            "More SARS-CoV-2 tests have a result that is neither positive nor negative than a positive one, so "
            "infections may be missed. Map the results to OMOP's concepts."
        )
    rows = audit.events(
        "measurement", raw.where(is_test & (result == 1)), people, "measurement_date", of_covid=True
    )
    return rows.select("person_id", date="measurement_date")


def _first_doses(audit: Audit, people: Table, vocabulary: Vocabulary) -> Table | None:
    """Return first doses, or None if nobody has one: that shows nobody to be unvaccinated."""
    if not audit.store.has("drug_exposure"):
        return None
    start = "drug_exposure_start_date"
    raw = _open(audit, "drug_exposure", ["drug_concept_id", start], ["drug_source_value"])
    drug = _concept(raw.rows, "drug_concept_id")
    by_code = (drug == 0) & _text(raw.rows, "drug_source_value").isin(list(map(str, COVID_CVX_CODES)))
    raw = raw.where(drug.isin(sorted({-1, *vocabulary.covid_vaccines()})) | by_code)
    doses = audit.events("drug_exposure", raw, people, start, of_covid=True)
    doses = audit.store.keep(
        doses.group_by("person_id").aggregate(dosed=expressions.day_numbers(_[start].min()))
    )
    return doses if doses.count().execute() else None


def _flagged(positives: Table, stays: Table | None, doses: Table | None, hospital_days: int) -> Table:
    """Add who was vaccinated, and who in hospital on the day of the result or soon after."""
    rows = positives.mutate(day=expressions.day_numbers(_.date))
    flags = {}
    if stays is not None:
        during = rows.join(stays, "person_id").filter(_.day.between(_.admitted - hospital_days, _.left))
        rows = rows.left_join(
            during.select("person_id", "day").distinct(), ["person_id", "day"], rname="in_{name}"
        )
        flags["hospitalized"] = _.in_day.notnull()
    if doses is not None:
        rows = rows.left_join(doses, "person_id")
        flags["vaccinated"] = (_.dosed < _.day).fill_null(False)
    return rows.select("person_id", "date", **{factor_column(k): v.cast("int32") for k, v in flags.items()})
