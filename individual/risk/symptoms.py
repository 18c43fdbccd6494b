"""Symptom surveys as yes-or-no features, by phase of the illness."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from longcast._core.errors import InputError, listing, suggestion
from longcast._individual.study import Study
from longcast._individual.symptoms import (
    NO_SYMPTOMS,
    SMELL_OR_TASTE,
    VOCABULARY,
    meanings,
    near_miss,
    plain,
    resembled,
)

PHASE_STARTS = {"acute": 0, "post_acute": 28, "chronic": 84}  # days after the infection
# Chronic symptoms define the label, so they are never features.
FEATURE_PHASES = {"acute": "weeks 1–4", "post_acute": "weeks 5–12"}
MAX_NAMES = 500


def _own_name(text: str) -> str:
    return plain(text).replace(" ", "_")


def _names(text: str, known: Collection[str]) -> tuple[str, ...]:
    """Read 'Heart palpitations' as 'palpitations'. Unknown words, and those `known` to a model, keep their own name."""
    meant = meanings(text)
    if _own_name(text) not in known and (len(meant) == 1 or meant == SMELL_OR_TASTE):
        return meant
    if sum(bool(meanings(part)) for part in re.split("[,;|]", text)) > 1:
        raise InputError(f"The symptom '{text[:60]}' is a list. Give each symptom a row of its own.")
    return (_own_name(text),)


def named(rows: pd.DataFrame, known: Collection[str] = ()) -> pd.DataFrame:
    """Return a row for each `symptom` meant, beside its `wording`."""
    distinct = rows["symptom"].unique()
    if len(distinct) > MAX_NAMES:
        raise InputError(
            f"The symptoms table has {len(distinct):,} different symptoms, and the limit is {MAX_NAMES}. "
            "Give each row one symptom from a fixed list, not free text."
        )
    names = {text: _names(text, known) for text in distinct}
    return rows.assign(wording=rows["symptom"], symptom=rows["symptom"].map(names)).explode("symptom")


def by_phase(surveys: pd.DataFrame, infection_dates: pd.Series, known: Collection[str] = ()) -> pd.DataFrame:
    """Return dated answers as (person_id, phase, symptom, date). Those from before the infection are dropped."""
    days = (surveys["date"] - infection_dates.reindex(surveys["person_id"]).to_numpy()).dt.days
    phases = pd.cut(days, [*PHASE_STARTS.values(), np.inf], right=False, labels=list(PHASE_STARTS))
    return named(surveys.assign(phase=phases.astype(object)), known).dropna(subset="phase")


def refuse_near_misses(
    study: Study, answers: pd.DataFrame, features: Collection[str], known: Collection[str]
) -> None:
    """Refuse a feature under other words, which would count as absent."""
    for phase in FEATURE_PHASES:
        wanted = {name.partition(".")[2] for name in features if phase_of(name) == phase}
        texts = answers.loc[answers["phase"] == phase, "wording"]
        for text in texts.unique():
            if _own_name(text) not in known and (name := resembled(text, wanted - {*_names(text, known)})):
                raise near_miss(study, texts, text, name.replace("_", " "), "the model's features")


def feature_name(phase: str, symptom: str) -> str:
    return f"{phase}.{symptom}"


def phase_of(feature: str) -> str | None:
    """Return a symptom feature's phase, or None for a heart-rate feature."""
    return feature.partition(".")[0] if "." in feature else None


def symptom_features(answers: pd.DataFrame, people: pd.Index, also: Collection[str] = ()) -> pd.DataFrame:
    """Return 1 or 0 for each reported symptom and each of `also`. NaN where that phase has no answer."""
    columns: dict[str, np.ndarray] = {}
    for phase in FEATURE_PHASES:
        given = answers[answers["phase"] == phase]
        unanswered = np.where(people.isin(given["person_id"]), 0, np.nan)
        columns |= {name: unanswered for name in also if phase_of(name) == phase}
        for symptom, reporters in given[given["symptom"] != NO_SYMPTOMS].groupby("symptom")["person_id"]:
            columns[feature_name(phase, symptom)] = unanswered + people.isin(reporters)
    return pd.DataFrame(dict(sorted(columns.items())), index=people)


def unknown_names_note(answers: pd.DataFrame, also_known: Collection[str] = ()) -> list[str]:
    unknown = sorted(set(answers["symptom"]) - set(VOCABULARY) - set(also_known))
    if not unknown:
        return []
    hints = [f" For '{name}':{hint}" for name in unknown if (hint := suggestion(name, VOCABULARY))]
    return [f"Unknown symptoms, each kept under its own name: {listing(unknown)}.{''.join(hints[:4])}"]
