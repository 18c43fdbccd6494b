"""Count each step once, whichever devices logged it, and spread the steps over minutes."""

from dataclasses import dataclass

import numpy as np

from longcast._core.errors import InputError
from longcast._individual.devices.readings import HOUR, MINUTE

# A longer interval is some app's total, and says nothing about when the person moved.
MAX_WALK_SECONDS = 6 * HOUR
MAX_SOURCES = 200

_FOLD_SECONDS = 1 << 36  # sets the hour that a clock repeats far from every other


@dataclass(frozen=True)
class Intervals:
    """Amounts, each spread evenly from its start to its end."""

    start: np.ndarray
    end: np.ndarray
    amount: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Intervals":
        return Intervals(self.start[chosen], self.end[chosen], self.amount[chosen])

    def __add__(self, other: "Intervals") -> "Intervals":
        return Intervals(
            np.append(self.start, other.start),
            np.append(self.end, other.end),
            np.append(self.amount, other.amount),
        )

    def union(self) -> "Intervals":
        """Return the stretches of time that these cover, with their lengths as amounts."""
        start, end = np.sort(self.start), np.sort(self.end)
        gaps = np.flatnonzero(start[1:] > end[:-1])
        start, end = np.append(start[:1], start[gaps + 1]), np.append(end[gaps], end[-1:])
        return Intervals(start, end, (end - start).astype(float))

    def up_to(self, times: np.ndarray) -> np.ndarray:
        """Return the total amount before each of `times`."""
        if not len(self.start):
            return np.zeros(times.shape)
        edges, rate = np.append(self.start, self.end), self.amount / (self.end - self.start)
        order = np.argsort(edges, kind="stable")
        edges, rates = edges[order], np.cumsum(np.append(rate, -rate)[order])
        # Rounding leaves a trace of a rate in gaps, which can be years long.
        rates[np.cumsum(np.where(order < len(rate), 1, -1)) == 0] = 0
        return np.interp(times, edges, np.append(0, np.cumsum(rates[:-1] * np.diff(edges))))

    def within(self, other: "Intervals") -> np.ndarray:
        """Return the amount that falls inside each of `other`."""
        before, through = self.up_to(np.stack([other.start, other.end]))
        return through - before

    def by(self, unit: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the start of each unit of time that these touch, and its whole amount. Totals are kept."""
        touched = Intervals(self.start // unit, -(-self.end // unit), self.amount).union()
        lengths = touched.end - touched.start
        starts = unit * (np.arange(lengths.sum()) + np.repeat(touched.end - np.cumsum(lengths), lengths))
        # The nudge keeps an exact half from rounding up at one edge and down at the next.
        before, through = np.floor(self.up_to(np.stack([starts, starts + unit])) + 0.5001)
        return starts, through - before


def counted_once(found: np.ndarray) -> Intervals:
    """Take sources in order of trust, each adding only the steps that those before it missed.

    An interval adds its share for the time in which no better source counted a step, and never more than
    it counted over and above them.
    """
    found = found[np.lexsort([found[name] for name in ("value", "seconds", "time", "fold", "source")])]
    key = found[["source", "fold", "time", "seconds"]]
    found = found[np.append(key[1:] != key[:-1], True)]
    instant = found["seconds"] == 0
    start = found["time"] - instant * (found["time"] % MINUTE) + found["fold"] * _FOLD_SECONDS
    logged = Intervals(start, start + np.where(instant, MINUTE, found["seconds"]), found["value"])
    rank = (found["seconds"] > MAX_WALK_SECONDS) * (1 << 32) + found["source"]
    ranks = np.unique(rank)
    if len(ranks) > MAX_SOURCES:
        raise InputError(f"its steps come from over {MAX_SOURCES} sources, the limit. Is it one person's?")
    counted = logged[rank == ranks[0]]
    for next_rank in ranks[1:]:
        new = logged[rank == next_rank]
        unwatched = 1 - counted[counted.amount > 0].union().within(new) / (new.end - new.start)
        extra = np.minimum(new.amount * unwatched, new.amount - counted.within(new)).round().clip(0)
        counted += Intervals(new.start, new.end, extra)[(extra > 0) | (unwatched > 0.999)]
    folded = (counted.start > _FOLD_SECONDS // 2) * _FOLD_SECONDS
    return Intervals(counted.start - folded, counted.end - folded, counted.amount)
