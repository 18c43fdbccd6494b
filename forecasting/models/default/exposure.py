"""A location's driver spread over each candidate delay, with and without the risk of its infections."""

from dataclasses import dataclass

import numpy as np

from longcast._forecasting.delays import Delays, candidate_delays
from longcast._forecasting.history import History
from longcast._forecasting.models.default.driver import DriverFit, fit_driver
from longcast._forecasting.models.default.tuning import Tuning


@dataclass(frozen=True)
class Exposure:
    history: History
    delays: Delays
    driver: DriverFit
    known: np.ndarray  # delay × period: what the driver's known values contribute, the horizon included

    def logs(self, exposure: np.ndarray) -> np.ndarray:
        return np.log(exposure + self.driver.step)

    def _ahead(self, delay: np.ndarray, values: np.ndarray, first: int) -> np.ndarray:
        """Draw × horizon: what each draw's `values`, from period `first` on, contribute under its delay."""
        periods = len(self.history.target) + np.arange(self.history.horizon)
        onward = self.delays.onward(first + np.arange(values.shape[1]), periods)
        ahead = np.empty((len(values), len(periods)))
        for each in np.flatnonzero(np.bincount(delay)):
            ahead[delay == each] = values[delay == each] @ onward[each]
        return ahead

    def ahead(self, delay: np.ndarray, future: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Draw × horizon: the part from known driver values, and the whole with the `future` ones."""
        known = self.known[delay, len(self.history.target) :]
        return known, known + self._ahead(delay, future, len(self.driver.past))

    def _relative_risk(self) -> np.ndarray | None:
        risk = self.history.risk
        return None if risk is None else risk / risk.mean()

    def risk_offsets(self) -> np.ndarray:
        """Delay × period: log(delay * (risk · driver)) − log(delay * driver), at the mean risk."""
        if (risk := self._relative_risk()) is None:
            return np.zeros_like(self.known)
        weighted = (self.driver.past + self.driver.step) * risk.mean(axis=0)[: len(self.driver.past)]
        return np.log(self.delays.spread(weighted, self.known.shape[1]) + 1e-300) - self.logs(self.known)

    def risk_offsets_ahead(
        self, delay: np.ndarray, future: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Draw × horizon: the same for the coming periods, with each draw taking one sample of the risks."""
        if (risk := self._relative_risk()) is None:
            return np.zeros((len(delay), self.history.horizon))
        past, last = self.driver.past, len(self.history.target) - 1
        drivers = np.hstack([np.tile(past, (len(delay), 1)), future]) + self.driver.step
        drawn = risk[random.integers(len(risk), size=len(delay))]
        offsets = np.log(self._ahead(delay, drivers * drawn, 0) / self._ahead(delay, drivers, 0))
        # The counts so far fix the level, so an error in the risks behind them must not move it.
        behind = (
            self.delays.onward(np.arange(drivers.shape[1]), np.array([last]))[delay, :, 0] * drivers + 1e-300
        )
        return offsets - np.log((behind * drawn).sum(axis=1) / (behind @ risk.mean(axis=0)))[:, None]


def exposure_of(history: History, tuning: Tuning) -> Exposure | None:
    """None without a driver, or where it stopped too long ago to say anything."""
    if history.driver is None:
        return None
    known = np.flatnonzero(np.isfinite(history.driver))
    if not len(known) or len(history.target) - 1 - known[-1] > tuning.share.year // 4:
        return None
    delays, driver = candidate_delays(history.period, history.delay), fit_driver(history.driver, tuning)
    return Exposure(history, delays, driver, delays.spread(driver.past, len(history.driver)))
