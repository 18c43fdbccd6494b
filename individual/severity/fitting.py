"""From a study to its pairs of visits, and from those to a model that can be saved."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.tables.schema import Kind
from longcast._individual.choices import Objective
from longcast._individual.severity.boosting import fit_boosted
from longcast._individual.severity.evaluation import HeldOutScores
from longcast._individual.severity.index import Index
from longcast._individual.severity.model import SeverityModel
from longcast._individual.severity.prediction import unfamiliar_words, usual_inputs
from longcast._individual.severity.tables import read_visits
from longcast._individual.severity.task import task_on
from longcast._individual.severity.visits import HORIZON_DAYS, HORIZON_SLACK_DAYS, paired
from longcast._individual.study import Study

if TYPE_CHECKING:
    from longcast._individual.severity.language import NetworkTrainer

MIN_PEOPLE = 30


@dataclass(frozen=True)
class Pairs:
    rows: pd.DataFrame
    index: Index
    history: Mapping[str, Kind]
    simulated: bool

    @property
    def people(self) -> int:
        return int(self.rows["person_id"].nunique())

    @property
    def people_by_row(self) -> pd.Index:
        return pd.Index(self.rows["person_id"])

    @property
    def in_words(self) -> str:
        return f"{len(self.rows):,} pairs of visits from {self.people:,} people"

    def fingerprints(self) -> np.ndarray:
        """Return a number for each pair that can't be worked out without knowing its dates and scores."""
        facts = self.rows[["person_id", "date", "next_date", "score", "next_score"]].itertuples(index=False)
        texts = (f"{who}|{day:%F}|{later:%F}|{now:g}|{then:g}" for who, day, later, now, then in facts)
        return np.frombuffer(
            b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8"
        )


def read_pairs(
    study: Study, index: Index, history: Mapping[str, Kind], min_people: int = MIN_PEOPLE
) -> Pairs:
    visits, everyone = read_visits(study, index, history)
    pairs = Pairs(paired(visits), index, history, study.simulated)
    apart = f"two scored visits {HORIZON_DAYS - HORIZON_SLACK_DAYS} to {HORIZON_DAYS + HORIZON_SLACK_DAYS} days apart"
    if pairs.people < min_people:
        raise InputError(
            f"In {study.name}, {pairs.people} of {len(everyone):,} people have {apart}, and this needs "
            f"{min_people} or more. Add visits, or check their dates."
        )
    if unpaired := len(everyone) - pairs.people:
        study.notices.note(f"Left out: {unpaired:,} of {len(everyone):,} people, who lack {apart}.")
    return pairs


def unseen_pairs(study: Study, model: SeverityModel) -> Pairs:
    """Return the pairs of the people whom the model was not trained on."""
    pairs = read_pairs(study, model.index, model.history, min_people=1)
    people = pairs.rows["person_id"]
    seen = people.isin(people[np.isin(pairs.fingerprints(), model.fingerprints)])
    if seen.all():
        raise InputError(
            f"The model was trained on everyone in {study.name}, so testing it there would flatter it. "
            f"Name a study of other people, or leave out {option('model')} to validate on five splits."
        )
    if seen.any():
        study.notices.note(f"Left out: {people[seen].nunique():,} people whom the model was trained on.")
    study.notices.note(*unfamiliar_words(model, pairs.rows))
    return replace(pairs, rows=pairs.rows[~seen], simulated=pairs.simulated or model.simulated)


def fit_final(
    pairs: Pairs, evaluation: HeldOutScores, trainer: NetworkTrainer | None, objective: Objective, seed: int
) -> SeverityModel:
    """Return every model fitted to everyone, with the intervals that validation gave it."""
    rows = pairs.rows
    task = task_on(rows, np.arange(len(rows)), pairs.index.threshold, objective, seed)
    return SeverityModel(
        index=pairs.index,
        history=pairs.history,
        best=evaluation.best,
        boosted=fit_boosted(rows, task),
        network=trainer.fit(task).stored() if trainer else None,
        calibrations=evaluation.calibrations(),
        validation_people=int(evaluation.held_out["person_id"].nunique()),
        usual_inputs=usual_inputs(rows),
        fingerprints=np.sort(pairs.fingerprints()),
        trained_on=pairs.in_words,
        data_through=rows["next_date"].max().date(),
        simulated=pairs.simulated,
    )
