"""Simulated counts of several kinds, for timing forecasts and backtests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

LOCATIONS = {"small": 1, "usual": 300, "tenfold": 3_000}


@dataclass(frozen=True)
class Kind:
    name: str
    frequency: str
    periods: int
    drivers: tuple[str, ...]
    phase_spread: float  # 0: every location has the same waves
    size_spread: float  # on the log scale

    @property
    def period(self) -> str:
        return "month" if self.frequency == "MS" else "week"

    @property
    def words(self) -> str:
        return f"{self.periods} {self.period}s, {self.name}"

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.date_range("2021-01-01", periods=self.periods, freq=self.frequency)

    @property
    def options(self) -> dict[str, object]:
        return {"period": self.period, "driver": list(self.drivers)}

    @property
    def flags(self) -> list[str]:
        return ["--period", self.period, *(part for name in self.drivers for part in ("--driver", name))]

    def write(self, folder: Path, locations: int) -> Path:
        random, shape = np.random.default_rng(7), (locations, self.periods)
        months = (self.dates - self.dates[0]).days.to_numpy() / 30.4
        waves = np.sin(months / 1.5 + random.normal(0, self.phase_spread, (locations, 1)))
        infections = np.exp(waves + random.normal(7, self.size_spread, (locations, 1)))
        delayed = np.array([np.convolve(row, [0.1, 0.4, 0.3, 0.2])[: self.periods] for row in infections])
        share = 0.05 * np.exp(random.normal(0, 0.03, shape).cumsum(axis=1))
        series = {
            "long_covid": random.poisson(share * delayed),
            "covid_cases": random.poisson(infections),
            "admissions": random.poisson(infections / 10),
            "wastewater": (np.exp(waves + random.normal(4, 0.3, shape))).round(1),
        }
        index = pd.MultiIndex.from_product(
            [[f"site {number}" for number in range(locations)], self.dates], names=["location", "date"]
        )
        path = folder / f"{self.name.replace(' ', '-')}.csv"
        pd.DataFrame({name: series[name].ravel() for name in ("long_covid", *self.drivers)}, index).to_csv(
            path
        )
        return path


KINDS = (
    Kind("own waves", "MS", 60, ("covid_cases",), 1.5, 0.5),
    Kind("one wave and mixed sizes", "MS", 60, ("covid_cases",), 0, 1.5),
    Kind("two drivers", "W-SAT", 156, ("admissions", "wastewater"), 0.5, 1),
)


def read_for_statsforecast(path: Path) -> pd.DataFrame:
    names = {"location": "unique_id", "date": "ds", "long_covid": "y"}
    return pd.read_csv(path, usecols=list(names), parse_dates=["date"]).rename(columns=names)
