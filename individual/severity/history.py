"""The columns of the participants table that describe a person.

Only known or named columns are used: any other could be an outcome, or a name.
"""

from collections.abc import Mapping, Sequence

import pandas as pd

from longcast._core import schemas
from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.tables import Column, Schema, TableReader
from longcast._core.tables.numbers import BLANK_MARKS, FLAGS
from longcast._core.tables.schema import Kind, header_key, plain_name
from longcast._individual.severity.narrative import HISTORY
from longcast._individual.study import Study

USUAL = {
    "age": (),
    "sex": ("gender",),
    "menopause": ("menopausal",),
    "heart_condition": ("heart_conditions", "heart_disease", "cardiovascular_disease"),
    "mental_health_condition": ("mental_health", "mental_health_conditions"),
    "sleep_disorder": ("sleep_disorders",),
    "diabetes": (),
    "hypertension": (),
    "asthma": (),
    "lung_disease": ("copd",),
    "kidney_disease": (),
    "autoimmune_disease": (),
    "cancer": (),
    "depression": (),
    "anxiety": (),
    "obesity": (),
    "bmi": (),
    "smoker": ("smoking",),
    "vaccinated": (),
    "hospitalized": ("hospitalised",),
    "comorbidities": (),
}
_FIXED_KINDS: dict[str, Kind] = {"age": "number", "bmi": "number", "sex": "text"}
_NOT_HISTORY = {header_key(name) for name in [*schemas.PARTICIPANTS.names, "simulated", ""]}
_UNKNOWN = {*BLANK_MARKS, "unknown"} - {"none"}


def choose_history(study: Study, named: Sequence[str]) -> dict[str, Kind]:
    """Return the usual columns that the study has and the `named` ones, each with the kind of its cells."""
    if not named and not study.has(schemas.PARTICIPANTS):
        study.notices.note("There is no participants table, so age and conditions are not used.")
        return {}
    table = study.table(schemas.PARTICIPANTS)
    names = {column: name for name in USUAL if (column := table.position(name, *USUAL[name])) is not None}
    for name in named:
        column = table.position(name)
        if column is None or header_key(name) in {"personid", "infectiondate"}:
            others = [header for header in table.headers if header_key(header) not in _NOT_HISTORY]
            raise InputError(
                f"{option('history', name)}: name another column of {table.name}: {listing(others, 12)}."
            )
        names.setdefault(column, plain_name(table.headers[column]))
    unused = [
        h
        for column, h in enumerate(table.headers)
        if column not in names and header_key(h) not in _NOT_HISTORY
    ]
    if unused:
        study.notices.note(
            f"Not used: the participants' {listing(unused)}. Name a column with {option('history')} to use it."
        )
    cells = _read(table, dict.fromkeys(names.values(), "text"))
    return {name: _FIXED_KINDS.get(name) or _kind(cells[name]) for name in cells if cells[name].notna().any()}


def _kind(cells: pd.Series) -> Kind:
    texts = cells.dropna()
    if texts.isin(FLAGS).all():
        return "flag"
    # A few bad cells must not turn numbers into words: the reader will point them out.
    return "number" if texts.str.fullmatch(r"[-+]?\d[\d.,]*").mean() > 0.8 else "text"


def _read(table: TableReader, kinds: Mapping[str, Kind]) -> pd.DataFrame:
    """Read these columns by person, with words in lower case."""
    if absent := [name for name in kinds if table.position(name, *USUAL.get(name, ())) is None]:
        raise InputError(
            f"{table.name} has no column for {listing(absent)}, which the model was trained on. "
            "Add what is missing; leave a cell blank where it is unknown."
        )
    # Flags are read as words, since 'unknown' is a common third answer.
    columns = [
        Column(name, "number" if kind == "number" else "text", optional=True, aliases=USUAL.get(name, ()))
        for name, kind in kinds.items()
    ]
    rows = table.read(Schema("participants", (schemas.PERSON_ID, *columns)))
    for name in (name for name, kind in kinds.items() if kind != "number"):
        words = rows[name].str.casefold()
        rows[name] = words.mask(words.isin(_UNKNOWN), None)
        if kinds[name] == "flag":
            if (bad := rows[name].notna() & ~words.isin(FLAGS)).any():
                raise InputError(
                    f"{table.name}, row {bad.idxmax()}: {name} must be yes, no or blank, as it was in "
                    "training. Correct the cell."
                )
            rows[name] = words.map(FLAGS).astype("boolean")
    return rows.drop_duplicates("person_id").set_index("person_id")


def read_people(study: Study, kinds: Mapping[str, Kind]) -> pd.DataFrame:
    """Return each participant's `infection_date` and history, indexed by person."""
    if not kinds and not study.has(schemas.PARTICIPANTS):
        return pd.DataFrame({"infection_date": pd.Series([], pd.Index([], object), "datetime64[ns]")})
    infected = study.participants().reindex(columns=["infection_date"]).astype("datetime64[ns]")
    return infected.join(_read(study.table(schemas.PARTICIPANTS), kinds).add_prefix(HISTORY))
