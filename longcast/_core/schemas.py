"""The person-level tables that commands pass to each other."""

from longcast._core.tables import SIMULATED, Column, Schema

PERSON_ID = Column("person_id")
LOCATION = Column("location", optional=True)

PARTICIPANTS = Schema(
    "participants",
    (
        PERSON_ID,
        Column("infection_date", "date", optional=True),
        Column("long_covid", "flag", optional=True),
        LOCATION,
        SIMULATED,
    ),
    others=True,
)
HEART_RATE = Schema("heart_rate", (PERSON_ID, Column("time", "time"), Column("bpm", "number", blanks=True)))
STEPS = Schema("steps", (PERSON_ID, Column("time", "time"), Column("steps", "number", blanks=True)))
SYMPTOMS = Schema("symptoms", (PERSON_ID, Column("date", "date"), Column("symptom")))
DAILY_MEASURES = ("resting_hr", "steps", "sleep_minutes", "hrv", "breathing_rate")
DAILY = Schema(
    "daily",
    (PERSON_ID, Column("date", "date"), *(Column(name, "number", optional=True) for name in DAILY_MEASURES)),
)
# Outside these, a value is a fault or a device's mark for "no reading", such as a heart rate of 255.
PLAUSIBLE = {
    "heart_rate": (20, 250),
    "resting_hr": (20, 200),
    "steps": (0, 250_000),
    "sleep_minutes": (1, 1_440),
    "hrv": (1, 1_000),
    "breathing_rate": (2, 80),
}
TESTS = Schema("tests", (PERSON_ID, Column("test_date", "date"), Column("result", "flag")), others=True)
VISITS = Schema(
    "visits", (PERSON_ID, Column("date", "date"), Column("pasc_score", "number", optional=True)), others=True
)
RISK = Schema(
    "risk",
    (
        PERSON_ID,
        Column("infection_date", "date"),
        Column("risk", "number"),
        Column("available_date", "date"),
        LOCATION,
        Column("stage", optional=True),
        Column("mean_if_case", "number", optional=True),
        Column("mean_if_not", "number", optional=True),
    ),
    others=True,
)
