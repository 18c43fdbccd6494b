"""A visit in words, for the language model. It holds no identifier and no date."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

HISTORY = "history."  # starts the name of each column that describes the person

# Each measure's name in the text, and the decimal place that it is rounded to.
_MEASURES = {
    "resting_hr": ("resting heart rate", 0),
    "hrv": ("heart rate variability", 0),
    "breathing_rate": ("breathing rate", 0),
    "steps": ("steps", -2),
    "sleep_minutes": ("minutes asleep", -1),
}
_TERM = re.compile(r"(?P<label>[^\W\d][^.,:;\d]*) (?P<number>-?\d+(?:\.\d+)?)|[^\W\d]+")


def narratives(visits: pd.DataFrame) -> list[str]:
    return [narrative(visit) for visit in visits.to_dict("records")]


def narrative(visit: Mapping[str, Any]) -> str:
    """Put a visit into words. The score comes last: a decoder's token sees only what stands before it."""
    means = [
        f"{label} {round(visit[name], place):.0f}"
        for name, (label, place) in _MEASURES.items()
        if pd.notna(visit[name])
    ]
    symptoms = "not asked" if visit["symptoms"] is None else ", ".join(visit["symptoms"]) or "none"
    sentences = [
        f"History: {', '.join(_history(visit)) or 'none'}",
        _stated("Months since infection", visit["months_since_infection"]),
        _stated("Earlier PASC score", visit["earlier_score"]),
        f"Four-week means: {', '.join(means) or 'not recorded'}",
        f"Symptoms: {symptoms}",
        _stated("PASC score now", visit["score"]),
    ]
    return ". ".join(filter(None, sentences)) + "."


def _stated(label: str, value: float) -> str:
    return f"{label} {value:.0f}" if pd.notna(value) else ""


def _history(visit: Mapping[str, Any]) -> Iterator[str]:
    for name, value in visit.items():
        if not name.startswith(HISTORY) or value is False:
            continue
        label = name.removeprefix(HISTORY).replace("_", " ")
        if value is True:
            yield label
        elif pd.isna(value):
            yield f"{label} unknown"
        else:
            yield f"{label} {value}" if isinstance(value, str) else f"{label} {round(value, 1):g}"


def terms(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield each word with its span. A number is named by what it measures, as in 'steps #'."""
    for match in _TERM.finditer(text):
        if match["number"]:
            for word in re.finditer(r"\w+", match["label"]):
                yield word[0].lower(), match.start() + word.start(), match.start() + word.end()
            yield f"{match['label'].lower()} #", *match.span("number")
        else:
            yield match[0].lower(), *match.span()
