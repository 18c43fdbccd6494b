"""A cohort like the severity paper's: women followed at three visits, with surveys and wearables."""

from datetime import date

import numpy as np
import pandas as pd
from scipy.special import expit

from longcast._core.seeds import DEFAULT_SEED, generator
from longcast._individual.severity.index import INDEXES
from longcast._individual.severity.visits import HORIZON_DAYS, WEARABLE_DAYS

VISITS = 3
STUDY_ENDS = date(2022, 6, 30)
MENOPAUSE_LINK = 0.4

# Share of the cohort (the paper's, except for diabetes), and what each adds to the hidden illness.
CONDITIONS = {
    "heart_condition": (0.60, 0.15),
    "mental_health_condition": (0.31, 0.3),
    "sleep_disorder": (0.27, 0.3),
    "diabetes": (0.15, 0.0),
}
# The log odds of each symptom at average illness, and their rise per unit of illness.
SYMPTOMS = {
    "smell or taste change": (-2.8, 1.3),
    "post-exertional malaise": (-1.5, 2.6),
    "chronic cough": (-2.8, 1.3),
    "brain fog": (-1.7, 2.2),
    "thirst": (-2.6, 1.5),
    "palpitations": (-2.0, 1.7),
    "chest pain": (-3.6, 1.5),
    "fatigue": (-0.4, 2.2),
    "dizziness": (-1.8, 1.6),
    "gastrointestinal symptoms": (-1.6, 1.3),
    "sexual changes": (-2.3, 1.0),
    "abnormal movements": (-4.4, 1.3),
    "shortness of breath": (-2.4, 1.8),
    "snoring or sleep apnoea": (-1.8, 0.6),
    "insomnia": (-1.8, 0.8),
}
# Mean; change per unit of illness; spread between people; spread between days; decimals.
MEASURES = {
    "resting_hr": (67, 3.5, 4.5, 2.5, 0),
    "steps": (6500, -1300, 1400, 1800, 0),
    "sleep_minutes": (410, -12, 35, 50, 0),
    "hrv": (32, -4.5, 6, 5, 0),
    "breathing_rate": (15.5, 0.5, 1.3, 0.7, 1),
}


def simulate_visits(
    people: int,
    *,
    seed: int = DEFAULT_SEED,
    end: date = STUDY_ENDS,
    menopause_link: float = MENOPAUSE_LINK,
) -> dict[str, pd.DataFrame]:
    """Return the tables `participants`, `visits`, `symptoms` and `daily`. No date is after `end`.

    Enrolment is followed by visits at six and nine months, so each person gives one pair.
    A hidden illness drives the symptoms, and wearables see its next step coming.
    Menopause shifts the illness at the last visit by `menopause_link`. Nothing else depends on that
    setting, so cohorts with opposite links differ in their outcomes alone.
    """
    random = generator(seed, "visits")
    days = _visit_days(people, end, random)
    participants = _participants(days[:, 0], random)
    illness = _illness(participants, random)
    ids = participants["person_id"].to_numpy()
    daily = _daily(ids, days, 0.4 * illness[:, :-1] + 0.6 * illness[:, 1:], random)
    illness[:, VISITS - 1] += menopause_link * (participants["menopause"].to_numpy() - 0.69)
    present = _symptoms(illness[:, :VISITS], random).reshape(people * VISITS, -1)

    points = [INDEXES[2023].points.get(name, 0) for name in SYMPTOMS]
    visits = pd.DataFrame({"person_id": ids.repeat(VISITS), "date": days.ravel()})
    visit, answer = np.column_stack([present, ~present.any(axis=1)]).nonzero()
    symptoms = visits.iloc[visit].assign(symptom=np.array([*SYMPTOMS, "none"], object)[answer])
    return {
        "participants": participants,
        "visits": visits.assign(pasc_score=present @ points),
        "symptoms": symptoms.reset_index(drop=True),
        "daily": daily,
    }


def _visit_days(people: int, end: date, random: np.random.Generator) -> np.ndarray:
    last = np.datetime64(end, "D") - random.integers(0, HORIZON_DAYS, people)
    middle = last - HORIZON_DAYS - random.integers(-14, 15, people)
    first = middle - 2 * HORIZON_DAYS - random.integers(-14, 15, people)
    return np.column_stack([first, middle, last]).astype("datetime64[ns]")


def _participants(enrolled: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    people = len(enrolled)
    age = random.normal(61.3, 8.2, people).clip(37, 89).round().astype(int)
    return pd.DataFrame(
        {
            "person_id": [f"F{number:06d}" for number in range(1, people + 1)],
            "infection_date": enrolled - random.integers(90, 365, people).astype("timedelta64[D]"),
            "age": age,
            "sex": "female",
            "menopause": (random.random(people) < expit((age - 54) / 7)).astype(int),
            **{name: (random.random(people) < share).astype(int) for name, (share, _) in CONDITIONS.items()},
            "simulated": True,
        }
    )


def _illness(participants: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
    """Person by visit, with one more step than there are visits: a lasting part and a drifting one."""
    people = len(participants)
    lasting = random.normal(0, 0.8, people)
    for name, (share, effect) in CONDITIONS.items():
        lasting += effect * (participants[name].to_numpy() - share)
    drift = random.normal(0, 0.6, (people, VISITS + 1))
    for visit in range(1, VISITS + 1):
        drift[:, visit] = 0.6 * drift[:, visit - 1] + 0.8 * drift[:, visit]
    return lasting[:, None] + drift


def _symptoms(illness: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Person by visit by symptom. People tend to keep their own symptoms."""
    base, rise = np.array(list(SYMPTOMS.values())).T
    own = random.normal(0, 1.8, (len(illness), 1, len(SYMPTOMS)))
    chance = expit(1.25 * (base + rise * illness[..., None]) + own)
    return random.random(chance.shape) < chance


def _daily(
    ids: np.ndarray, days: np.ndarray, illness: np.ndarray, random: np.random.Generator
) -> pd.DataFrame:
    dates = days[..., None] - np.arange(WEARABLE_DAYS, 0, -1).astype("timedelta64[D]")
    daily = pd.DataFrame({"person_id": ids.repeat(VISITS * WEARABLE_DAYS), "date": dates.ravel()})
    for name, (mean, change, between, within, decimals) in MEASURES.items():
        level = random.normal(mean, between, (len(ids), 1)) + change * illness
        daily[name] = (
            random.normal(level[..., None], within, dates.shape).clip(mean / 5).round(decimals).ravel()
        )
    worn = random.random(dates.shape) < random.beta(6, 1, (len(ids), 1, 1))
    return daily[worn.ravel()].reset_index(drop=True)
