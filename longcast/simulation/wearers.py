"""People from the simulated population who wear a device and answer symptom surveys.

Every effect here is invented. Long COVID slows the heart rate's return to normal, leaves it a little
higher and less steady, and makes some symptoms linger; people differ by more than that.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from longcast._core.errors import InputError
from longcast._core.seeds import generator
from longcast._individual.risk.symptoms import NO_SYMPTOMS, PHASE_STARTS
from longcast.simulation.population import Population

Tables = Mapping[str, pd.DataFrame]

MAX_WEARERS = 20_000  # their readings take about 1 GB
DAYS = np.arange(-2, 35)  # worn, counted from the infection
READINGS_PER_DAY = 96
PEOPLE_AT_ONCE = 250
TRAITS = (
    "location",
    "sex",
    "age_group",
    "race_ethnicity",
    "rank",
    "reinfection",
    "hospitalized",
    "vaccinated",
)

ANSWERED = 0.92
SURVEY_DAYS = ((4, 21), (42, 77), (84, 91))  # acute, post-acute, chronic
# The chance of each symptom: acute without and with Long COVID, then post-acute without and with it.
SYMPTOM_CHANCES = {
    "fever": (0.55, 0.60, 0.01, 0.03),
    "cough": (0.60, 0.65, 0.10, 0.20),
    "sore_throat": (0.55, 0.55, 0.02, 0.04),
    "congestion": (0.55, 0.55, 0.05, 0.07),
    "headache": (0.50, 0.62, 0.06, 0.25),
    "muscle_aches": (0.45, 0.58, 0.04, 0.20),
    "fatigue": (0.65, 0.85, 0.15, 0.60),
    "shortness_of_breath": (0.15, 0.38, 0.04, 0.30),
    "chest_pain": (0.07, 0.33, 0.02, 0.16),
    "vomiting": (0.08, 0.20, 0.01, 0.05),
    "sweating": (0.30, 0.40, 0.02, 0.18),
    "loss_of_smell": (0.22, 0.40, 0.04, 0.30),
    "brain_fog": (0.18, 0.42, 0.06, 0.55),
    "memory_loss": (0.04, 0.18, 0.03, 0.38),
    "palpitations": (0.06, 0.22, 0.03, 0.36),
    "dizziness": (0.12, 0.25, 0.03, 0.26),
    "sleep_problems": (0.15, 0.25, 0.07, 0.32),
}


def simulate_wearers(population: Population, people: int, *, seed: int) -> dict[str, pd.DataFrame]:
    """Return the participants, heart_rate, steps and symptoms tables, as they stand on the population's last day.

    Each month of the study has about as many wearers as any other, where it has enough infections.
    """
    random = generator(seed, "wearers")
    wearers, last_day = _enrol(population, people, random), population.era.last_day
    ids = pd.CategoricalDtype(wearers["person_id"])
    groups = [wearers[start : start + PEOPLE_AT_ONCE] for start in range(0, people, PEOPLE_AT_ONCE)]
    heart_rate, steps = zip(*(_readings(group, ids, last_day, random) for group in groups), strict=True)
    label_known = wearers["date"] + pd.Timedelta(days=PHASE_STARTS["chronic"]) <= last_day
    participants = pd.DataFrame(
        {
            "person_id": wearers["person_id"],
            "infection_date": wearers["date"],
            "long_covid": wearers["long_covid"].astype("boolean").where(label_known),
            **{trait: wearers[trait] for trait in TRAITS},
            "simulated": True,
        }
    )
    return {
        "participants": participants,
        "heart_rate": pd.concat(heart_rate, ignore_index=True),
        "steps": pd.concat(steps, ignore_index=True),
        "symptoms": _surveys(wearers, last_day, random),
    }


def split_by_infection(study: Tables, day: str | pd.Timestamp) -> tuple[Tables, Tables]:
    """Return the people infected before `day`, to train on, and the rest, whom that model has never seen."""
    people = study["participants"]
    earlier = people.loc[people["infection_date"] < day, "person_id"]
    before = {name: table["person_id"].isin(earlier) for name, table in study.items()}
    return (
        {name: table[before[name]] for name, table in study.items()},
        {name: table[~before[name]] for name, table in study.items()},
    )


def _enrol(population: Population, people: int, random: np.random.Generator) -> pd.DataFrame:
    infections, era = population.infections, population.era
    shuffled = infections.take(random.permutation(len(infections)))
    turn = shuffled.groupby(shuffled["date"].to_numpy().astype("datetime64[M]")).cumcount()
    turn += len(turn) * (shuffled["date"] <= era.last_day - era.study_days)
    queue = shuffled.take(np.argsort(turn.to_numpy(), kind="stable")).drop_duplicates("person_id")
    if not 1 <= people <= (most := min(len(queue), MAX_WEARERS)):
        raise InputError(f"This simulation can have 1 to {most:,} wearers, not {people:,}.")
    wearers = queue[:people].sort_values("person_id", ignore_index=True)
    # Some people with Long COVID show next to nothing.
    return wearers.assign(burden=wearers["long_covid"] * random.gamma(3, 1 / 3, people))


def _wandering(shape: tuple[int, int], memory: float, random: np.random.Generator) -> np.ndarray:
    """Autoregressive noise of unit variance."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.standard_normal(shape))


def _resting_rate(burden: np.ndarray, day: np.ndarray, random: np.random.Generator) -> np.ndarray:
    def personal(mean: float, spread: float) -> np.ndarray:
        return random.normal(mean, spread, burden.shape)

    rhythm = np.cos(2 * np.pi * (day - personal(15.5, 1.2) / 24))
    since_onset = np.maximum(day - personal(-0.5, 0.7), 0)
    recovery_days = np.exp(personal(1.1, 0.35)) * (1 + burden)
    illness = np.exp(personal(2.1, 0.4)) * -np.expm1(-since_onset) * np.exp(-since_onset / recovery_days)
    lingering = burden * -np.expm1(-since_onset / 7)
    daily = _wandering((len(burden), len(DAYS)), 0.5, random).repeat(READINGS_PER_DAY, axis=1)
    return (
        personal(63, 6.5)
        + personal(6, 1.5) * (1 - 0.15 * lingering) * rhythm
        + illness
        + 3 * lingering
        + np.exp(personal(0.35, 0.25)) * (1 + 0.5 * lingering) * daily
        + np.exp(personal(1.1, 0.2)) * _wandering(rhythm.shape, 0.6, random)
    )


def _steps(people: int, day: np.ndarray, random: np.random.Generator) -> np.ndarray:
    awake = (day % 1 >= 7 / 24) & (day % 1 < 22.5 / 24)
    in_bed_with_fever = (day >= 0) & (day < 4)
    restlessness = _wandering((people, len(day)), 0.7, random) + random.normal(0, 0.15, (people, 1))
    return np.rint(500 * awake * np.maximum(restlessness - 0.85 - 0.6 * in_bed_with_fever, 0))


def _worn(people: int, random: np.random.Generator) -> np.ndarray:
    """Devices come off for an hour or two, and for whole days. A few people seldom wear theirs."""
    days_off = np.where(random.random((people, 1)) < 0.05, 0.5, 0.03)
    on_that_day = (random.random((people, len(DAYS))) >= days_off).repeat(READINGS_PER_DAY, axis=1)
    return on_that_day & (_wandering(on_that_day.shape, 0.85, random) < 1.6)


def _readings(
    wearers: pd.DataFrame, ids: pd.CategoricalDtype, last_day: np.datetime64, random: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    ticks = DAYS[0] * READINGS_PER_DAY + np.arange(len(DAYS) * READINGS_PER_DAY)
    day = ticks / READINGS_PER_DAY
    times = wearers[["date"]].to_numpy() + ticks * np.timedelta64(24 * 60 // READINGS_PER_DAY, "m")
    steps = _steps(len(wearers), day, random)
    exertion = lfilter([1], [1, -0.3], 1.2 * np.sqrt(steps))
    bpm = np.rint(_resting_rate(wearers[["burden"]].to_numpy(), day, random) + exertion).clip(35, 200)
    worn = _worn(len(wearers), random) & (times < last_day + 1)

    def table(name: str, values: np.ndarray, kept: np.ndarray) -> pd.DataFrame:
        person = pd.Categorical.from_codes(wearers.index.repeat(kept.sum(axis=1)), dtype=ids)
        return pd.DataFrame({"person_id": person, "time": times[kept], name: values[kept].astype(np.int16)})

    return table("bpm", bpm, worn), table("steps", steps, worn & (steps > 0))


def _surveys(wearers: pd.DataFrame, last_day: np.datetime64, random: np.random.Generator) -> pd.DataFrame:
    names, chances = np.array([*SYMPTOM_CHANCES, NO_SYMPTOMS]), np.array(list(SYMPTOM_CHANCES.values())).T
    burden = wearers[["burden"]].to_numpy()
    by_phase = [
        chances[0] + burden * (chances[1] - chances[0]),
        chances[2] + burden * (chances[3] - chances[2]),
        burden * 0.8 * chances[3],
    ]
    readiness_to_report = random.gamma(8, 1 / 8, burden.shape)
    surveys = []
    for chance, days in zip(by_phase, SURVEY_DAYS, strict=True):
        reported = random.random(chance.shape) < chance * readiness_to_report
        if days[0] >= PHASE_STARTS["chronic"]:
            # To have Long COVID is to have a symptom by now.
            reported[:, list(names).index("fatigue")] |= wearers["long_covid"] & ~reported.any(axis=1)
        dates = wearers["date"].to_numpy() + random.integers(*days, len(wearers)) * np.timedelta64(1, "D")
        answered = (random.random(len(wearers)) < ANSWERED) & (dates <= last_day)
        person, symptom = np.nonzero(np.column_stack([reported, ~reported.any(axis=1)]) & answered[:, None])
        ids = wearers["person_id"].to_numpy()[person]
        surveys.append(pd.DataFrame({"person_id": ids, "date": dates[person], "symptom": names[symptom]}))
    return pd.concat(surveys).sort_values(["person_id", "date"], kind="stable", ignore_index=True)
