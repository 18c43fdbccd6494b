"""Checked records in the one form that the query reads, and how our three tables become that."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import ibis
import pandas as pd
from ibis import Table
from ibis.expr.types import Value

from longcast._cohort import expressions
from longcast._cohort.codes import codes_in, slug
from longcast._cohort.row_accounting import Audit
from longcast._cohort.stores import RawTable
from longcast._core.caller import option
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.tables.schema import header_key

TABLES = ("people", "infections", "diagnoses")
PERSON_FACTORS = ("sex", "race_ethnicity", "rank")
INFECTION_FLAGS = ("hospitalized", "vaccinated")
RESULTS = ("result", "test_result", "lab_result")
INPATIENT = r"^(in[-_ ]?patient|ip$|i$|hospital$|hospitali[sz]|admission|admitted|icu$)"


@dataclass(frozen=True, kw_only=True)
class Records:
    people: Table  # person_id, location, and any of `born` (as `expressions.digits`) and the factors
    enrolment: Table  # `people` with a row a spell: start and end, day numbers or null, never overlapping
    positives: Table  # person_id, date, and any of INFECTION_FLAGS (1, 0 or null) and other factors
    diagnoses: Table  # person_id, date, inpatient, and the columns that say what was diagnosed
    codes: pd.DataFrame  # each distinct value of those columns, its `rows` and its `meaning`, as plain codes
    has_locations: bool
    simulated: bool = False
    notes: Sequence[str] = field(default_factory=list)


def named_column(name: str, option: str, columns: Sequence[str], tables: str) -> str:
    """The column that an option names, in any letter case and spacing."""
    columns = [column for column in columns if not column.startswith("_")]
    if found := next((column for column in columns if header_key(column) == header_key(name)), None):
        if found == "person_id" or found.endswith(("date", "datetime", "person_source_value")):
            raise InputError(f"{option} {name} would single people out. Name a column of a few categories.")
        return found
    raise InputError(
        f"{option}: there is no column '{name}' in {tables}; there are {listing(columns, 16)}."
        f"{suggestion(name, columns)}"
    )


def factor_column(name: str) -> str:
    """Users' columns get a prefix, so that none can collide with one of the query's."""
    return f"factor_{name}"


def distinct_codes(diagnoses: Table, keys: Sequence[str]) -> pd.DataFrame:
    return diagnoses.group_by(*keys).aggregate(rows=diagnoses.count()).to_pandas()


def _or_null(rows: Table, name: str, kind: str) -> Value:
    return rows[name] if name in rows.columns else ibis.null(kind)


def read_records(audit: Audit, by: Sequence[str], location: str | None) -> Records:
    store = audit.store
    raw_people = store.open(
        "people", ["person_id"], ["birth_date", *PERSON_FACTORS, "location", "start_date", "end_date"], True
    )
    raw_infections = store.open(
        "infections", ["person_id", "date"], [*INFECTION_FLAGS, *RESULTS], others=True
    )
    raw_diagnoses = store.open("diagnoses", ["person_id", "date", "code"], ["setting"], others=True)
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
    diagnoses = diagnoses.select(
        "person_id", "date", code=expressions.text(diagnoses.code), inpatient=setting.re_search(INPATIENT)
    )
    codes = distinct_codes(diagnoses, ["code"])
    flags = [name for name in INFECTION_FLAGS if name in of_infections]
    enrolment = people.select(
        "person_id",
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
        codes=codes.assign(meaning=codes["code"].map(codes_in)),
        has_locations=place in of_people,
        simulated="simulated" in of_people
        and bool((expressions.flag(people.simulated) == 1).any().execute()),
        notes=[note for name in flags for note in _unreadable_flags(positives, name, raw_infections.name)],
    )


def _positives(audit: Audit, raw: RawTable, people: Table) -> Table:
    result = next((name for name in RESULTS if name in raw.rows.columns), None)
    if result:
        # They go first, so that many negatives can't make the faults among the rest look few.
        negative = (expressions.flag(raw.rows[result]) == 0).fill_null(False)
        audit.count("infections", "negative result", raw.rows.count(where=negative).execute())
        raw = raw.where(~negative)
    return audit.events("infections", raw, people, "date", of_covid=True, result=result)


def _unreadable_flags(positives: Table, name: str, file: str) -> list[str]:
    if positives[name].type().is_boolean():
        return []
    unreadable = expressions.flag(positives[name]).isnull() & ~expressions.is_blank(positives[name])
    count = int(positives.count(where=unreadable).execute())
    note = f"{file}: '{name}' is neither yes nor no in {count:,} of its rows, which count as unknown."
    return [note] if count else []
