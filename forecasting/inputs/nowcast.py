"""What earlier releases say about the newest values: how much they will grow, and which are only half loaded."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from longcast._core.calendar import DAYS_PER_MONTH
from longcast._core.counts.binning import Reported, overlap_days
from longcast._core.counts.feed import Feed, last_known

STEPS = 6  # the months or weeks for which a value may go on growing
RELEASES = 24  # the most that are learnt from
HALF_LIFE = 4  # of a release's weight, in releases
POOLED_RELEASES = 3  # how many of its own releases a location's spread weighs everyone's against
MIN_GROWTH = 0.01
MIN_MISSED = 7  # an unchanged row is partial once chance would have added this many


def _releases(feed: Feed, as_of: date) -> tuple[Feed, list[np.datetime64]]:
    """Return the feed that holds this one's releases, and their days."""
    if feed.runs is None:
        return feed, feed.releases(as_of)
    # On an earlier day, the file's values of today are not those that would have been seen.
    days = feed.runs.releases(date.max)
    return feed.runs, days if days and days[-1] <= np.datetime64(as_of) else []


def expected_growth(pieces: Sequence[Reported], periods: pd.PeriodIndex, as_of: date) -> np.ndarray:
    """Return 2 × location × period: the mean and spread of log(final / reported) for one series."""
    found, total = (
        np.zeros((2, len(pieces[0].grid), len(periods))),
        np.zeros((len(pieces[0].grid), len(periods))),
    )
    if not any(len(_releases(piece.feed, as_of)[1]) > 1 for piece in pieces):
        return found
    for piece in pieces:
        shares = overlap_days(piece.feed, periods) / piece.feed.lengths[:, None]
        size = (np.nan_to_num(piece.grid).clip(0) + 1e-9 * np.isfinite(piece.grid)) @ shares
        found, total = found + size * _chain_ladder(piece, shares, as_of), total + size
    return found / np.where(total > 0, total, 1)


def _chain_ladder(piece: Reported, shares: np.ndarray, as_of: date) -> np.ndarray:
    """Compare each recent period with the steps that stood as far from each earlier release.

    Periods go oldest first, so that those steps can be given the growth that they still have to come.
    """
    (feed, days), found = _releases(piece.feed, as_of), np.zeros((2, len(piece.grid), shares.shape[1]))
    newest = last_known(piece.grid).max()
    if len(days) < 2 or newest < 0:
        return found
    step_days = DAYS_PER_MONTH if feed.lengths[0] > 7 else feed.lengths[0]
    earlier = _spaced(days, max(step_days, 7))
    shifts = np.rint((days[-1] - earlier).astype(int) / step_days).astype(int)
    settled = STEPS * (7 if feed.is_daily else 1)
    oldest = max(0, newest + 1 - settled)
    windows = [
        (period, steps)
        for period in np.flatnonzero(shares[oldest : newest + 1].any(axis=0))
        if len(steps := np.flatnonzero(shares[: newest + 1, period]))
    ]
    if not (windows and len(earlier)):
        return found
    recent = np.arange(windows[0][1][0] - settled, newest + 1)
    columns = recent - shifts[:, None]  # release × step
    then = np.stack(
        [
            grid[:, wanted.clip(0)]
            for grid, wanted in zip(feed.snapshots(list(earlier)), columns, strict=True)
        ],
        axis=1,
    )
    then[:, columns < 0] = np.nan
    # A restatement moves settled steps too, and is no late report.
    old = then[:, :, :settled]
    restated = np.divide(
        piece.grid[:, columns[:, :settled].clip(0)], old, out=np.ones_like(old), where=old > 0
    )
    then *= np.median(np.nan_to_num(restated, nan=1), axis=2, keepdims=True)
    final, weights = piece.grid.copy(), 0.5 ** (np.arange(len(earlier))[::-1] / HALF_LIFE)
    for period, steps in windows:
        share, within = shares[steps, period], steps - recent[0]
        early, late = then[:, :, within] @ share, final[:, columns[:, within].clip(0)] @ share
        early[:, shifts <= steps[-1] - steps[0] - (share[0] < 1)] = np.nan  # it overlaps this period
        so_far = np.nan_to_num(piece.grid[:, steps]) @ share
        found[:, :, period] = _pooled(early, late, weights, so_far, not feed.is_averaged)
        final[:, steps] = piece.grid[:, steps] * np.exp(found[0, :, period, None])
    return found


def _spaced(days: Sequence[np.datetime64], apart: float) -> np.ndarray:
    """Return, of the releases before the last, the one nearest to each multiple of `apart` days before it."""
    earlier = np.array(days[:-1])
    multiples = (days[-1] - earlier).astype(int) / apart
    order = np.argsort(np.abs(multiples - np.rint(multiples)), kind="stable")
    nearest, first = np.unique(np.rint(multiples[order]), return_index=True)
    return np.sort(earlier[order[first[nearest > 0]]])[-RELEASES:]


def _pooled(
    early: np.ndarray, late: np.ndarray, weights: np.ndarray, so_far: np.ndarray, is_count: bool
) -> np.ndarray:
    """Return each location's growth and spread, from location × release pairs of early and late values.

    A location's own mean is shrunk toward everyone's, by how noisy it is and by how much locations differ.
    """
    is_pair = (early >= 0) & (late > 0) & (is_count | (early > 0))
    weights, early, late = weights * is_pair, np.where(is_pair, early, 0), np.where(is_pair, late, 0)
    if not early.any():
        return np.zeros((2, len(early)))
    seen, total = is_pair.any(axis=1), np.fmax(weights.sum(axis=1), 1e-12)
    releases = total**2 / np.fmax((weights**2).sum(axis=1), 1e-24) * seen
    # The share that had arrived, which unlike its inverse stays finite for small counts.
    arrived = np.minimum(early / np.where(is_pair, late, 1), 2)
    size = (weights * late).sum(axis=1)
    own = (weights * late * arrived).sum(axis=1) / np.where(seen, size, 1)
    mean = np.average(own, weights=np.sqrt(size) if is_count else seen)
    chance = is_count * mean * max(1 - mean, 0) * total / np.where(seen, size, 1)
    squares = releases * (weights * (arrived - own[:, None]) ** 2).sum(axis=1) / total
    freedom = np.fmax(releases - 1, 0)
    # Half of what is missing stands in for one more release, since a few can agree by chance.
    usual = (np.fmax(squares - freedom * chance, 0).sum() + ((1 - mean) / 2) ** 2) / (freedom.sum() + 1)
    usual = min(usual, ((1 - mean) / 2) ** 2 + 4 * np.median((squares / np.fmax(freedom, 1))[seen]))
    varying = (np.fmax(squares - freedom * chance, 0) + POOLED_RELEASES * usual) / (freedom + POOLED_RELEASES)
    error = np.where(seen, (varying + chance) / np.fmax(releases, 1), np.inf) + 1e-12
    between = max(
        np.average((own - mean)[seen] ** 2 - error[seen], weights=1 / (error[seen] + np.var(own[seen]))), 0
    )
    trust = between / (between + error)
    share = np.clip(mean + trust * (own - mean), 0.05, 1)
    variance = varying * (1 + 1 / np.fmax(releases, 1)) + (1 - trust) * between
    variance = variance / share**2 + is_count * (1 - share) / (so_far.clip(0) + 1)
    return np.stack([-np.log(share), np.sqrt(variance).clip(max=1)]) * (
        np.minimum(share, mean) < 1 - MIN_GROWTH
    )


def split_half_loaded(piece: Reported, as_of: date) -> tuple[Reported, ...]:
    """Split off the newest rows that have not changed since before their step ended, as the days they cover."""
    (source, days), feed, step = _releases(piece.feed, as_of), piece.feed, last_known(piece.grid).max()
    inside = [day for day in days if feed.starts[step] <= day < feed.ends[step]]
    if not inside or step < 1 or feed.is_averaged:
        return (piece,)
    value, covered = piece.grid[:, step], np.zeros(len(piece.grid), int)
    for day, grid in zip(inside, source.snapshots(inside, unfinished=True), strict=True):
        # A file that had rows for still later steps was not written on that day.
        if np.isnan(grid[:, step + 1 :]).all():
            covered[(grid[:, step] == value) & (covered == 0)] = (day - feed.starts[step]).astype(int) + 1
    fraction, usual = covered / feed.lengths[step], np.nan_to_num(piece.grid[:, step - 1])
    # Together or alone, the rows must lack more than chance explains, and look more like a part than a whole.
    is_unchanged = covered > 0
    missed, excess = usual * (1 - fraction), value - usual * np.sqrt(fraction)
    if is_unchanged[np.isfinite(value)].all():
        missed, excess = missed[is_unchanged].sum(), excess[is_unchanged].sum()
    places = np.flatnonzero(is_unchanged & (missed >= MIN_MISSED) & (excess < 0))
    if not len(places):
        return (piece,)
    steps = pd.period_range(feed.starts[step].item(), periods=covered[places].max(), freq="D")
    daily = np.full((len(value), len(steps)), np.nan)
    is_covered = np.arange(len(steps)) < covered[places, None]
    daily[places] = np.where(is_covered, (value[places] / covered[places])[:, None], np.nan)
    whole = piece.grid.copy()
    whole[places, step] = np.nan
    days_feed = replace(
        feed.where(np.arange(0)), steps=steps, kind="count", release=None, half_width=None, runs=None
    )
    return Reported(feed, whole), Reported(days_feed, daily)
