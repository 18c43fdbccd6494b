"""How much recent counts will still grow, learned from earlier releases."""

from dataclasses import replace
from datetime import date

import numpy as np

from longcast._core.counts import Archive, Counts
from longcast._core.counts.feed import Feed

AGES = 6  # in months for monthly rows, and otherwise in weeks
MIN_GROWTH = 0.02
MIN_COUNT = 20


def with_late_reports(counts: Counts, archive: Archive, as_of: date) -> Counts:
    """Add to `counts` how much the target will still grow."""
    feeds = [feed for feed in archive.feeds if feed.series == archive.target and feed.release is not None]
    if not feeds:
        return counts
    grown, spread = np.zeros((2, *counts.growth.shape))
    for feed in feeds:
        grid = feed.reported(as_of)
        grid[feed.unreported_zeros(grid)] = np.nan
        growth, growth_spread = _expected_growth(feed, as_of)
        grown += feed.binned(grid * np.expm1(growth), counts.periods, as_of).values
        spread += feed.binned(grid * np.exp(growth) * growth_spread, counts.periods, as_of).values
    reported = np.fmax(counts.series[feeds[0].series], 1e-9)
    grown, spread = np.fmax(grown, 0), np.fmax(spread, 0)
    return replace(counts, growth=np.log1p(grown / reported), growth_spread=spread / (reported + grown))


def _expected_growth(feed: Feed, as_of: date) -> tuple[np.ndarray, np.ndarray]:
    """Return each step's mean and spread of log(final count / count so far); zero where none shows."""
    growth, spread = np.zeros((2, len(feed.steps)))
    releases = feed.releases(as_of)
    if len(releases) < 2 or feed.kind == "rate":
        return growth, spread

    def ages(release: np.datetime64) -> np.ndarray:
        return (release - feed.ends).astype(int) // (30 if feed.steps.freqstr == "M" else 7)

    latest, latest_ages = feed.reported(as_of), ages(releases[-1])
    seen: list[list[float]] = [[] for _ in range(AGES)]
    for release in releases[-25:-1]:
        then = feed.reported(release.astype(date))
        both = np.isfinite(then) & np.isfinite(latest)
        early, late = np.where(both, then, 0).sum(axis=0), np.where(both, latest, 0).sum(axis=0)
        for age in range(AGES):
            steps = (ages(release) == age) & (latest_ages >= age + 2)
            if min(early[steps].sum(), late[steps].sum()) >= MIN_COUNT:
                seen[age].append(np.log(late[steps].sum() / early[steps].sum()))
    for age, ratios in enumerate(seen):
        if ratios and (mean := np.mean(ratios)) > MIN_GROWTH:
            # Half the growth stands in for one more release, since a few can agree by chance.
            variance = (len(ratios) * np.var(ratios) + (mean / 2) ** 2) / len(ratios) * (1 + 1 / len(ratios))
            growth[latest_ages == age], spread[latest_ages == age] = mean, np.sqrt(variance)
    return growth, spread
