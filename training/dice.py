"""Random numbers and random curves for many worlds at once. Curves are week × place × world."""

import numpy as np

WEEKS_A_YEAR = 365.25 / 7


class Dice:
    """Each call gives every world a value of its own."""

    def __init__(
        self, random: np.random.Generator, worlds: int, weeks: int = 0, first_season: np.ndarray | float = 0
    ) -> None:
        self.random, self.worlds, self.weeks = random, worlds, weeks
        self.week = np.arange(weeks, dtype=np.float32)[:, None, None]
        self.season = first_season + (self.week + 0.5) / np.float32(WEEKS_A_YEAR)  # in years since a new year

    def uniform(self, low: float = 0, high: float = 1) -> np.ndarray:
        return low + (high - low) * self.random.random(self.worlds, np.float32)

    def between(self, low: float, high: float) -> np.ndarray:
        """Uniform on the log scale."""
        return low * np.float32(high / low) ** self.uniform()

    def normal(self, mean: float = 0, sd: float = 1) -> np.ndarray:
        return mean + sd * self.random.standard_normal(self.worlds, np.float32)

    def chance(self, probability: float | np.ndarray) -> np.ndarray:
        return self.uniform() < probability

    def moment(self) -> np.ndarray:
        return self.uniform(0, self.weeks)

    def noise(self, places: int = 1) -> np.ndarray:
        return self.random.standard_normal((self.weeks, places, self.worlds), np.float32)

    def walk(self, step: np.ndarray, places: int = 1) -> np.ndarray:
        return step * self.noise(places).cumsum(axis=0)

    def drift(self, memory: np.ndarray, sd: np.ndarray | float, places: int = 1) -> np.ndarray:
        """A curve that returns to zero in about `memory` weeks."""
        values, kept = self.noise(places), np.exp(-1 / memory)
        values[1:] *= np.sqrt(1 - kept**2)
        for week in range(1, self.weeks):
            values[week] += kept * values[week - 1]
        return sd * values

    def swell(
        self, length: np.ndarray, memory: np.ndarray, sd: np.ndarray | float, places: int = 1
    ) -> np.ndarray:
        """A smooth curve that swings about every `length` weeks, and forgets its phase in `memory` weeks."""
        kept = np.exp(-1 / memory)
        first, second = 2 * kept * np.cos(2 * np.pi / length), -(kept**2)
        correlation = first / (1 - second)
        values = self.noise(places)
        values[1] = correlation * values[0] + np.sqrt(1 - correlation**2) * values[1]
        values[2:] *= np.sqrt((1 - correlation**2) * (1 - second**2))
        for week in range(2, self.weeks):
            values[week] += first * values[week - 1] + second * values[week - 2]
        return sd * values

    def ramp(self, middle: np.ndarray, width: np.ndarray | float) -> np.ndarray:
        """A smooth step from 0 to 1."""
        return (1 + np.tanh((self.week - middle) / (2 * width))) / 2

    def yearly(
        self, when: np.ndarray | float, width: np.ndarray, shift: np.ndarray | float = 0
    ) -> np.ndarray:
        """A bump of height 1 at the same time of each year, `width` weeks wide and `shift` weeks late."""
        years = self.season - when - shift / WEEKS_A_YEAR
        return np.exp(-np.minimum(((years - np.rint(years)) * (WEEKS_A_YEAR / width)) ** 2 / 2, 30))


def shifted(curves: np.ndarray, weeks: np.ndarray) -> np.ndarray:
    """Return `curves` (week × 1 × world) as they are `weeks` later."""
    length, _, worlds = curves.shape
    time = np.clip(np.arange(length, dtype=np.float32)[:, None, None] + weeks, 0, length - 1.001)
    index = time.astype(np.intp) * worlds + np.arange(worlds)
    before = curves.take(index)
    return before + (time - np.floor(time)) * (curves.take(index + worlds) - before)
