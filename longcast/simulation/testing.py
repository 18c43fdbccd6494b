"""People who wear a device and take one diagnostic test, with infection's known effect on their days."""

import numpy as np
import pandas as pd

from longcast._core.seeds import generator

FIRST_DAY = np.datetime64("2021-01-16")
DAYS = 75  # through 31 March
FIRST_TEST_DAY = 60  # so that every test has a whole baseline
POSITIVE_SHARE = 0.13
OTHER_ILLNESS_SHARE = 0.12  # of those who test negative
PEAK_EXTRA_BPM = 5.5
PEAK_LOG_STEP_FALL = 0.45
DEVICES = {"fitbit": 0.54, "garmin": 0.16, "apple": 0.30}
SYMPTOMS = ("fever", "cough", "fatigue", "headache")


def simulate_testing(people: int, *, seed: int) -> dict[str, pd.DataFrame]:
    """Return the tables `participants`, `daily`, `tests` and `symptoms`, with tests from 17 to 31 March 2021.

    Illness raises resting heart rate and lowers steps around the test, by an amount that varies widely.
    Some who test negative have another, milder illness, and some who test positive have no symptoms.
    """
    random = generator(seed, "testing")
    ids = np.array([f"T{number:06d}" for number in range(1, people + 1)], dtype=object)
    test_day = random.integers(FIRST_TEST_DAY, DAYS, people)
    positive = random.random(people) < POSITIVE_SHARE
    other_illness = random.random(people) < OTHER_ILLNESS_SHARE
    severity = random.gamma(2, 0.5, people) * np.where(positive, 1, 0.6 * other_illness)
    symptomatic = random.random(people) < 0.05 + 0.9 * (1 - np.exp(-severity))
    test_date = pd.to_datetime(FIRST_DAY + test_day).as_unit("ns")
    participants = {"person_id": ids, "device": random.choice(list(DEVICES), people, p=[*DEVICES.values()])}
    symptoms = np.where(symptomatic, random.choice(SYMPTOMS, people), "none")
    apart = generator(seed, "age and sex")  # neither bears on the test
    participants |= {"age": apart.integers(18, 86, people), "sex": apart.choice(["female", "male"], people)}
    return {
        "participants": pd.DataFrame(participants).assign(simulated=1),
        "daily": _daily(ids, test_day, severity, random),
        "tests": pd.DataFrame({"person_id": ids, "test_date": test_date, "result": positive.astype(int)}),
        "symptoms": pd.DataFrame({"person_id": ids, "date": test_date, "symptom": symptoms}),
    }


def _daily(
    ids: np.ndarray, test_day: np.ndarray, severity: np.ndarray, random: np.random.Generator
) -> pd.DataFrame:
    shape = (len(ids), DAYS)
    from_peak = np.arange(DAYS) - (test_day + random.normal(-0.5, 1.5, len(ids)))[:, None]

    def illness(lag: float, width: float) -> np.ndarray:
        strength = np.minimum(severity * random.gamma(3, 1 / 3, len(ids)), 4)
        return strength[:, None] * np.exp(-0.5 * ((from_peak - lag) / width) ** 2)

    drift = random.normal(0, 1, shape)
    for day in range(1, DAYS):
        drift[:, day] = 0.7 * drift[:, day - 1] + np.sqrt(1 - 0.7**2) * drift[:, day]
    usual_rate = random.normal(63, 7, (len(ids), 1)).clip(42)
    rate = usual_rate + 1.8 * drift + random.normal(0, 1.5, shape) + PEAK_EXTRA_BPM * illness(0, 3)
    log_steps = random.normal(8.9, 0.4, (len(ids), 1)) + random.normal(0, 0.35, shape)
    steps = np.exp(log_steps - PEAK_LOG_STEP_FALL * illness(1.5, 3))
    person, day_number = np.nonzero(random.random(shape) < random.beta(9, 1, (len(ids), 1)))
    return pd.DataFrame(
        {
            "person_id": ids[person],
            "date": (FIRST_DAY + day_number).astype("datetime64[ns]"),
            "resting_hr": rate[person, day_number].round(1),
            "steps": steps[person, day_number].round().astype(int),
        }
    )
