"""Checked records in the one form that the query reads, and how our three tables become that."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import ibis
import pandas as pd
from ibis import Table
from ibis.expr.types import Value

from longcast._cohort import expressions
from longcast._cohort.codes import Coded, CodeStyle, slug, status_qualifiers
from longcast._cohort.definition import factor_column
from longcast._cohort.row_accounting import Audit, row_number
from longcast._cohort.stores import RawTable
from longcast._core.caller import option
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.notices import Notices
from longcast._core.tables.schema import header_key

TABLES = ("people", "infections", "diagnoses")
PERSON_FACTORS = ("sex", "race_ethnicity", "rank")
INFECTION_FLAGS = ("hospitalized", "vaccinated")
RESULTS = ("result", "test_result", "lab_result")
STATUSES = (
    "status", "diagnosis_status", "verification_status", "clinical_status",
    "certainty", "diagnosis_certainty", "diagnosesicherheit", "qualifier",
)  # fmt: skip
INPATIENT = r"^(in[-_ ]?patient|ip$|i$|hospital$|hospitali[sz]|admission|admitted|icu$)"


@dataclass(frozen=True, kw_only=True)
class Records:
    people: (
        Table  # person_id, location, and any of `born` (as `expressions.digits`) and the factors, and `ROW`
    )
    enrolment: Table  # `people` with a row a spell: start and end, day numbers or null, never overlapping
    positives: Table  # person_id, date, and any of INFECTION_FLAGS (1, 0 or null) and other factors
    diagnoses: Table  # person_id, date, inpatient, any `ROW`, and the columns that say what was diagnosed
    codes: (
        pd.DataFrame
    )  # each distinct value of those columns, its `rows` and its `meaning`, a list of `Coded`
    has_locations: bool
    simulated: bool = False
    notices: Notices


def named_column(name: str, option: str, columns: Sequence[str], tables: str) -> str:
    """Return the column that an option names, in any letter case and spacing."""
    columns = [column for column in columns if not column.startswith("_")]
    if found := next((column for column in columns if header_key(column) == header_key(name)), None):
        if found == "person_id" or found.endswith(("date", "datetime", "person_source_value")):
            raise InputError(f"{option} {name} would single people out. Name a column of a few categories.")
        return found
    raise InputError(
        f"{option}: there is no column '{name}' in {tables}; there are {listing(columns, 16)}."
        f"{suggestion(name, columns)}"
    )


def distinct_codes(diagnoses: Table, keys: Sequence[str]) -> pd.DataFrame:
    return diagnoses.group_by(*keys).aggregate(rows=diagnoses.count()).to_pandas()


def with_statuses(meanings: Iterable[list[Coded]], statuses: pd.Series) -> list[list[Coded]]:
    """Qualify each cell's codes by the status in its row."""
    stated = statuses.map(status_qualifiers(statuses.unique()))
    return [
        [Coded(one.code, one.qualifier or qualifier) for one in codes]
        for codes, qualifier in zip(meanings, stated, strict=True)
    ]


def _status(rows: Table) -> dict[str, Value]:
    """Return the columns that may qualify a row, as one, if there are any."""
    columns = [expressions.text(rows[name]).fill_null("") for name in STATUSES if name in rows.columns]
    return (
        {"status": ibis.literal(" ; ").join(columns) if len(columns) > 1 else columns[0]} if columns else {}
    )


def _or_null(rows: Table, name: str, kind: str) -> Value:
    return rows[name] if name in rows.columns else ibis.null(kind)


def read_records(audit: Audit, by: Sequence[str], location: str | None) -> Records:
    store = audit.store
    raw_people = store.open(
        "people", ["person_id"], ["birth_date", *PERSON_FACTORS, "location", "start_date", "end_date"], True
    )
    raw_infections = store.open(
        "infections", ["person_id", "date"], [*INFECTION_FLAGS, *RESULTS, *STATUSES], others=True
    )
    raw_diagnoses = store.open(
        "diagnoses", ["person_id", "date", "code"], ["setting", *STATUSES], others=True
    )
    # The longest check runs beside those of the smaller tables.
    store.shared_fingerprints(raw_diagnoses)

    of_people, of_infections = raw_people.rows.columns, raw_infections.rows.columns
    # Without birth dates, the people's own age groups serve.
    usual = [*PERSON_FACTORS, *INFECTION_FLAGS, *([] if "birth_date" in of_people else ["age_group"])]
    by = [name for name in by if slug(name) != "age_group" or "birth_date" not in of_people]
    named = [
        named_column(name, option("by"), [*of_people, *of_infections], "people or infections") for name in by
    ]
    place = named_column(location, option("location"), of_people, "people") if location else "location"
    extra = [name for name in dict.fromkeys(named) if name in of_infections and name not in INFECTION_FLAGS]
    factors = [
        name
        for name in dict.fromkeys([*usual, *named])
        if name in of_people and name not in extra and not (name in INFECTION_FLAGS and name in of_infections)
    ]

    people = audit.people(
        "people", raw_people, ["birth_date", "start_date", "end_date"], [*factors, place, "simulated"]
    )
    positives = _positives(audit, raw_infections, people)
    diagnoses = audit.events("diagnoses", raw_diagnoses, people, "date", needs=["code"])
    setting = expressions.word(diagnoses.setting) if "setting" in diagnoses.columns else ibis.literal("")
    keys = {"code": expressions.text(diagnoses.code), **_status(diagnoses)}
    diagnoses = diagnoses.select(
        "person_id", "date", *row_number(diagnoses), **keys, inpatient=setting.re_search(INPATIENT)
    )
    codes = distinct_codes(diagnoses, list(keys))
    meanings = list(map(CodeStyle.of(codes["code"]).codes_in, codes["code"]))
    flags = [name for name in INFECTION_FLAGS if name in of_infections]
    enrolment = people.select(
        "person_id",
        *row_number(people),
        **({"born": expressions.digits(people.birth_date)} if "birth_date" in of_people else {}),
        location=expressions.text(_or_null(people, place, "string")),
        **{factor_column(name): expressions.text(people[name]) for name in factors},
        **{
            name: expressions.day_numbers(_or_null(people, f"{name}_date", "date"))
            for name in ("start", "end")
        },
    )
    return Records(
        people=enrolment.drop("start", "end"),
        enrolment=enrolment,
        positives=positives.select(
            "person_id",
            "date",
            **{factor_column(name): expressions.flag(positives[name]) for name in flags},
            **{factor_column(name): expressions.text(positives[name]) for name in extra},
        ),
        diagnoses=diagnoses,
        codes=codes.assign(
            meaning=with_statuses(meanings, codes["status"]) if "status" in keys else meanings
        ),
        has_locations=place in of_people,
        simulated="simulated" in of_people
        and bool((expressions.flag(people.simulated) == 1).any().execute()),
        notices=Notices().note(*_unreadable_flags(positives, flags, raw_infections.name)),
    )


def _positives(audit: Audit, raw: RawTable, people: Table) -> Table:
    result = next((name for name in RESULTS if name in raw.rows.columns), None)
    if result:
        # They go first, so that many negatives can't make the faults among the rest look few.
        negative = (expressions.result(raw.rows[result]) == 0).fill_null(False)
        audit.count("infections", "negative result", raw.rows.count(where=negative).execute())
        raw = raw.where(~negative)
    if status := _status(raw.rows):
        statuses = distinct_codes(raw.rows.select(**status), ["status"])
        # In surveillance a probable case is one with a positive antigen test.
        stated = statuses["status"].str.replace("probable", "", case=False)
        qualified = statuses.assign(why=stated.map(status_qualifiers(stated))).query("why != ''")
        for qualifier, count in qualified.groupby("why")["rows"].sum().items():
            audit.count("infections", str(qualifier), count)
        if len(qualified):
            raw = raw.where(status["status"].notin(qualified["status"].tolist()))
    return audit.events("infections", raw, people, "date", of_covid=True, result=result)


def _unreadable_flags(positives: Table, flags: Sequence[str], file: str) -> Iterator[str]:
    unreadable = {
        name: positives.count(
            where=expressions.flag(positives[name]).isnull() & ~expressions.is_blank(positives[name])
        )
        for name in flags
        if not positives[name].type().is_boolean()
    }
    for name, count in positives.aggregate(**unreadable).to_pandas().iloc[0].items() if unreadable else ():
        if count:
            yield f"{file}: '{name}' is neither yes nor no in {count:,} of its rows, which count as unknown."
