"""Find evidence that two files are different people's: other accounts, or other readings at one moment."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from longcast._individual.devices.exports import Part
from longcast._individual.devices.readings import DAY, MINUTE, Kind

MAX_COMPARED = 200_000  # records of one kind; of more, every so many minutes are compared


@dataclass(frozen=True)
class Comparison:
    """Two files clash if they differ at most of the moments that they share."""

    kind: Kind
    seconds: int  # in a moment
    min_moments: int = 2  # that differ, since a download may stop part of the way through its last
    tolerance: float = 1  # for rounding
    across_sources: bool = False


COMPARISONS = (
    Comparison("heart_rate", 1, min_moments=1),
    # Two devices on one wrist agree to a few beats a minute, and two wearers seldom do.
    Comparison("heart_rate", MINUTE, min_moments=10, tolerance=8, across_sources=True),
    Comparison("steps", MINUTE),
    Comparison("day_steps", DAY, min_moments=3),
    Comparison("resting_hr", DAY),
    Comparison("resting_hr", DAY, min_moments=1, tolerance=10),
    Comparison("hrv", DAY),
)


@dataclass(frozen=True)
class Clash:
    depth: int  # at which the two paths part
    first: tuple[str, ...]  # each path down to there
    second: tuple[str, ...]
    evidence: str
    is_certain: bool = True

    @classmethod
    def between(cls, one: Part, other: Part, evidence: str) -> "Clash":
        pairs = enumerate(zip(one.path, other.path, strict=False))
        depth = next((i for i, (name, other_name) in pairs if name != other_name), len(one.path) - 1)
        return cls(depth, one.path[: depth + 1], other.path[: depth + 1], evidence)


def first_clash(parts: list[Part]) -> Clash | None:
    """Return the clash that is nearest to the top of the export, if there is any."""
    if len(parts) < 2:
        return None
    clashes = [*_by_account(parts), *(clash for how in COMPARISONS for clash in _by_values(parts, how))]
    return min(clashes, key=lambda clash: (clash.depth, not clash.is_certain, clash.first), default=None)


def _by_account(parts: list[Part]) -> Iterator[Clash]:
    first: dict[str, Part] = {}
    for part in parts:
        if part.account and first.setdefault(part.device, part).account != part.account:
            yield Clash.between(first[part.device], part, "come from different accounts")
    # Each export from Apple Health holds all that came before, so one person's begin alike.
    apple = [part for part in parts if part.path[-1].lower().endswith(".xml") and not part.account]
    for one, other in pairwise(apple):
        if not any(
            extent.first == other.extents[kind].first
            for kind, extent in one.extents.items()
            if kind in other.extents
        ):
            yield replace(
                Clash.between(one, other, "are Apple exports that begin differently"), is_certain=False
            )


def _by_values(parts: list[Part], how: Comparison) -> Iterator[Clash]:
    parts = _overlapping([part for part in parts if how.kind in part.extents], how)
    if not parts:
        return
    stride = (
        1 if how.seconds == DAY else sum(part.extents[how.kind].records for part in parts) // MAX_COMPARED + 1
    )
    moments, values = zip(*(_by_moment(part, how, stride) for part in parts), strict=True)
    order = np.argsort(moment := np.concatenate(moments), kind="stable")
    number = np.repeat(np.arange(len(parts)), list(map(len, moments)))[order]
    shared = np.flatnonzero(np.diff(moment[order]) == 0)
    differs = np.abs(np.diff(np.concatenate(values)[order]))[shared] > how.tolerance
    if not differs.any():
        return
    tally: Counter[tuple[Clash, bool]] = Counter()
    pairs = Counter(zip(number[shared].tolist(), number[shared + 1].tolist(), differs.tolist(), strict=True))
    for (i, j, differ), count in pairs.items():
        one, other = parts[i], parts[j]
        # Garmin sends a corrected summary in place of an earlier one.
        if not (one.has_summaries and other.has_summaries and one.path[:-1] == other.path[:-1]):
            tally[Clash.between(one, other, "hold different readings for the same moments"), differ] += count
    for (clash, differ), count in tally.items():
        if differ and count >= how.min_moments and count > tally[clash, False]:
            yield clash


def _overlapping(parts: list[Part], how: Comparison) -> list[Part]:
    """Keep the parts whose time overlaps another's. Most exports are files that follow each other."""
    if len(parts) < 2:
        return []
    first, last = (
        np.array([(part.extents[how.kind].first, part.extents[how.kind].last) for part in parts]).T
        // how.seconds
    )
    overlaps = np.searchsorted(np.sort(first), last, "right") - np.searchsorted(np.sort(last), first)
    return [part for part, count in zip(parts, overlaps, strict=True) if count > 1]


def _by_moment(part: Part, how: Comparison, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a number for each moment and source with readings, and their mean."""
    found = part.records(how.kind)
    found = found[(found["value"] > 0) & (found["time"] // MINUTE % stride == 0)]
    moment = 2 * (found["time"] // how.seconds) + found["fold"]
    if not how.across_sources:
        source = found["source"].astype("i8") + zlib.crc32(part.device.encode())
        moment += (source + found["seconds"] * (how.seconds < DAY)) % 4_000_037 << 40
    moments, number = np.unique(moment, return_inverse=True)
    return moments, np.bincount(number, found["value"]) / np.bincount(number)
