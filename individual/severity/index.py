"""The RECOVER research index: points for symptoms, summed (Thaweethai 2023; Geng 2024)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from longcast._core.errors import InputError, listing


@dataclass(frozen=True)
class Index:
    year: int
    points: Mapping[str, int]
    threshold: int

    @property
    def maximum(self) -> int:
        return sum(self.points.values())

    def score(self, symptoms: Iterable[str]) -> int:
        return sum(self.points.get(symptom, 0) for symptom in set(symptoms))


_POINTS = {  # in 2023 and in 2024
    "smell or taste change": (8, 7),
    "post-exertional malaise": (7, 6),
    "chronic cough": (4, 4),
    "brain fog": (3, 3),
    "thirst": (3, 1),
    "palpitations": (2, 2),
    "chest pain": (2, 1),
    "fatigue": (1, 1),
    "dizziness": (1, 2),
    "gastrointestinal symptoms": (1, 0),
    "sexual changes": (1, 0),
    "abnormal movements": (1, 0),
    "shortness of breath": (0, 2),
    "snoring or sleep apnoea": (0, 1),
}
ITEMS = tuple(_POINTS)
INDEXES = {
    year: Index(year, {item: points[i] for item, points in _POINTS.items() if points[i]}, threshold)
    for i, (year, threshold) in enumerate([(2023, 12), (2024, 11)])
}


def index_of(year: int) -> Index:
    if year not in INDEXES:
        raise InputError(f"There is no RECOVER index of {year}. The versions are {listing(INDEXES)}.")
    return INDEXES[year]
