"""Symptom surveys, with each symptom under one name."""

import pandas as pd

from longcast._core import schemas
from longcast._core.errors import InputError, listing
from longcast._core.tables import Column, Schema
from longcast._individual.severity.index import ITEMS, Index
from longcast._individual.severity.visits import KEY
from longcast._individual.study import Study
from longcast._individual.symptoms import NO_SYMPTOMS, meanings, near_miss, plain, read_symptoms, resembled

# The index item that each symptom counts for. Model-compiled, and not clinically validated.
_ITEM_OF = {name: item for item in ITEMS for name in meanings(item)} | dict.fromkeys(
    ["nausea", "vomiting", "diarrhea", "constipation", "bloating"], "gastrointestinal symptoms"
)


def item_named(text: str) -> str | None:
    items = {_ITEM_OF[name] for name in meanings(text) if name in _ITEM_OF}
    return items.pop() if len(items) == 1 else None


def read_surveys(study: Study, index: Index, for_scoring: bool) -> pd.DataFrame:
    """Return `person_id`, `date` and a tuple of `symptoms`, from the symptoms table or else from the visits."""
    rows = _listed(study, for_scoring) if study.has(schemas.SYMPTOMS) else _ticked(study, index, for_scoring)
    order = [*ITEMS, *sorted(set(rows["symptom"]) - set(ITEMS))]
    rows = rows.assign(rank=pd.Categorical(rows["symptom"], order).codes).drop_duplicates()
    rows = rows.sort_values([*KEY, "rank"], ignore_index=True)
    surveys, names = rows[KEY].drop_duplicates(), rows["symptom"].tolist()
    spans = zip(surveys.index, [*surveys.index[1:], len(rows)], strict=False)
    symptoms = [tuple(filter(None, names[start:end])) for start, end in spans]
    return surveys.assign(symptoms=pd.Series(symptoms, surveys.index, object))


def _listed(study: Study, for_scoring: bool) -> pd.DataFrame:
    rows = read_symptoms(study)
    names = {text: item_named(text) or plain(text) for text in rows["symptom"].unique()} | {NO_SYMPTOMS: ""}
    others = {text: name for text, name in names.items() if name and name not in ITEMS}
    for text in others:
        if for_scoring and (name := resembled(text, _ITEM_OF)):
            raise near_miss(study, rows["symptom"], text, _ITEM_OF[name], "the RECOVER index")
    if others:
        study.notices.note(
            f"Not in the RECOVER index, so worth no points: {listing(sorted(set(others.values())))}."
        )
    return rows[KEY].assign(symptom=rows["symptom"].map(names))


def _ticked(study: Study, index: Index, for_scoring: bool) -> pd.DataFrame:
    """Read the yes-or-no columns of the visits table. A visit with a blank among them has no survey."""
    table = study.table(schemas.VISITS)
    items = {header: item for header in table.headers if (item := item_named(header))}
    absent = [item for item in index.points if item not in items.values()]
    if items and absent and for_scoring:
        raise InputError(
            f"{table.name} has symptom columns, but none for {listing(absent, 12)}, so the {index.year} "
            "index can't be summed. Add them, or give every visit a pasc_score."
        )
    ticks = (Column(header, "flag", blanks=True) for header in items)
    rows = table.read(Schema("visits", (*schemas.VISITS.columns[:2], *ticks))).dropna()
    if not items:
        return rows.iloc[:0].assign(symptom="")
    answers = rows.melt(KEY, var_name="header", value_name="ticked")
    return answers[KEY].assign(symptom=answers["header"].map(items).where(answers["ticked"], ""))
