"""What the gates let through: a table of words, and one narrative to show it on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from longcast._core.severity import MIN_PEOPLE
from longcast._individual.severity.index import ITEMS, Index
from longcast._individual.severity.narrative import narrative, terms

COMMON = 0.5  # the share of people whose symptoms and conditions the typical one has


def term_gates(
    texts: Sequence[str], spans: Sequence[np.ndarray], gates: Sequence[np.ndarray]
) -> pd.DataFrame:
    """Return each word of each `text` (a position): its `token`, span and mean gate over the pieces in it."""
    rows: list[tuple[int, str, int, int, float]] = []
    for i, (text, pieces, gate) in enumerate(zip(texts, spans, gates, strict=True)):
        words, starts, ends = zip(*terms(text), strict=True)
        inside = (pieces[:, 0] < np.array(ends)[:, None]) & (pieces[:, 1] > np.array(starts)[:, None])
        saliency = inside @ gate / inside.sum(axis=1).clip(1)
        rows += zip([i] * len(words), words, starts, ends, saliency.astype(float), strict=True)
    return pd.DataFrame(rows, columns=["text", "token", "start", "end", "saliency"])


def saliency_table(words: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Sum up the gates of each word that many people share, since a rare one could give someone away."""
    if not words:
        return pd.DataFrame(columns=["token", "mean_saliency", "max_saliency", "people"])
    table = (
        pd.concat(words)
        .groupby("token")
        .agg(
            mean_saliency=("saliency", "mean"),
            max_saliency=("saliency", "max"),
            people=("person_id", "nunique"),
        )
    )
    common = table[table["people"] >= MIN_PEOPLE]
    return common.sort_values("mean_saliency", ascending=False, kind="stable").reset_index()


def highlighted(text: str, words: pd.DataFrame) -> list[tuple[str, float]]:
    pieces, done = [], 0
    for start, end, saliency in words[["start", "end", "saliency"]].itertuples(index=False):
        pieces += [(text[done:start], 0.0), (text[start:end], saliency)]
        done = end
    return [*pieces, (text[done:], 0.0)]


def typical_narrative(pairs: pd.DataFrame, index: Index) -> str:
    """Describe the medians and majorities among people at or above the threshold, which is nobody's record."""
    people = pairs.drop_duplicates("person_id")
    ill = people[people["score"] >= index.threshold]
    people = ill if len(ill) >= 2 * MIN_PEOPLE else people
    visit = {name: _typical(people[name]) for name in people.columns.difference(["symptoms"], sort=False)}
    surveys = people["symptoms"].dropna()
    shares = surveys.explode().value_counts() / max(len(surveys), 2 * MIN_PEOPLE)
    symptoms = tuple(item for item in ITEMS if shares.get(item, 0) >= COMMON)
    if len(surveys):
        return narrative({**visit, "symptoms": symptoms, "score": index.score(symptoms)})
    return narrative({**visit, "symptoms": None})


def _typical(cells: pd.Series) -> Any:
    known = cells.dropna()
    if len(known) < MIN_PEOPLE:
        return np.nan
    if cells.dtype == "boolean":
        return bool(known.mean() >= COMMON)
    if cells.dtype == object:
        counts = known.value_counts()
        return counts.index[0] if counts.iloc[0] >= MIN_PEOPLE else np.nan
    return known.median()
