"""A health system of today: its waves, and the tables that its planner would have. Every figure is invented."""

from datetime import date

import numpy as np
import pandas as pd

from longcast._core.counts.archive import CASES, SIMULATED_DATA
from longcast._core.seeds import generator
from longcast.simulation.population import Era, Population

MONTHS, WARM_UP = 60, 12  # the counts leave out the first year, in which diagnoses build up from nothing
CLINICS = ("Central", "Riverside", "Northgate", "Lakeview", "Hillcrest", "Westfield", "Harbour", "Parkside")
# The month of each yearly wave's peak, and its usual height over the quiet months.
SEASONS = {1: 5.0, 8: 1.2}
ADMISSIONS_PER_CASE = 0.4  # most infections go unrecorded, but their admissions don't
WASTEWATER_LEVEL, WASTEWATER_NOISE = 4.0, 0.15
SLOTS_PER_PATIENT = (1.7, 0.8, 1.9, 0.95, 1.5, 2.2)  # clinic by clinic, so that some fall short
SLOTS_PER_STAFF, COST_PER_SLOT = 24, 380


def present_era(today: date, locations: int, seed: int) -> Era:
    """Return five years that end with last month, with a wave each winter and a smaller one each summer."""
    months = np.datetime64(today, "M") - np.arange(MONTHS, 0, -1)
    random, waves = generator(seed, "present waves"), np.ones(MONTHS)
    for month, height in SEASONS.items():
        for peak in np.arange(month - 1 - months[0].astype(int) % 12, MONTHS + 12, 12):
            apart = np.arange(MONTHS) - peak - random.normal(0, 0.5)
            waves += height * random.lognormal(0, 0.35) * np.exp(-((apart / 1.4) ** 2))
    first_day, end = np.array([months[0], months[-1] + 1]).astype("datetime64[D]")
    return Era(
        first_day, end - 1, waves.tolist(), CLINICS if locations <= len(CLINICS) else (), study_days=730
    )


def simulate_system(
    population: Population, seed: int, through: date | None = None
) -> dict[str, pd.DataFrame]:
    """Return the tables `counts`, `capacity` and `regions`. The diagnoses are those of the population."""
    random, infections, era = generator(seed, "system"), population.infections, population.era
    months = pd.period_range(str(era.first_day), str(era.last_day), freq="M")[WARM_UP:]
    sites = infections["location"].value_counts().index

    def by_month(column: str) -> np.ndarray:
        counts = infections.groupby(["location", infections[column].dt.to_period("M")]).size()
        return counts.unstack(fill_value=0).reindex(index=sites, columns=months, fill_value=0).to_numpy()

    cases, diagnoses = by_month("date"), by_month("diagnosis_date")
    prevalence = (cases + 1) / (cases + 1).mean(axis=1, keepdims=True)
    series = {
        "long_covid": diagnoses,
        "admissions": random.poisson(ADMISSIONS_PER_CASE * cases),
        "wastewater": (
            WASTEWATER_LEVEL * prevalence * random.lognormal(0, WASTEWATER_NOISE, cases.shape)
        ).round(2),
        CASES: cases,
    }
    keys = {"date": np.tile(months.to_timestamp(), len(sites)), "location": sites.repeat(len(months))}
    counts = pd.DataFrame(
        keys | {name: values.ravel() for name, values in series.items()} | {SIMULATED_DATA: 1}
    )
    usual, ratios = diagnoses[:, -12:].mean(axis=1), np.resize(SLOTS_PER_PATIENT, len(sites))
    capacity = {
        "location": sites,
        "slots": np.ceil(usual * ratios).astype(int),
        "waiting": random.poisson(usual * np.where(ratios < 1, 1.2, 0.1)),
        "slots_per_staff": SLOTS_PER_STAFF,
        "cost_per_slot": COST_PER_SLOT,
    }
    regions = {"location": sites, "region": np.resize(["North", "South"], len(sites))}
    counts = counts[counts["date"] + pd.offsets.MonthEnd() <= pd.Timestamp(through or era.last_day)]
    return {"counts": counts, "capacity": pd.DataFrame(capacity), "regions": pd.DataFrame(regions)}
