"""Find the stretches of a series that reflect its reporting and not its subject."""

import numpy as np

SETTLED_AFTER = 3  # periods at a new level before it counts as real
SMALLEST_LEVEL = 20  # below this, chance alone makes jumps
RECORD_MARGIN = 1.25


def _median(values: np.ndarray) -> float:
    # numpy's own costs ten times as much on arrays this short.
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _chance_change(logs: np.ndarray) -> float:
    """The standard deviation of a change between Poisson counts of this size."""
    return float(np.sqrt(2 / np.exp(_median(logs))))


def _usual_change(logs: np.ndarray) -> float:
    """A robust standard deviation of the change from one period to the next, with room for chance."""
    return max(1.48 * _median(np.abs(np.diff(logs))), _chance_change(logs))


def _is_unusual(logs: np.ndarray, move: float, usual_changes: int, by_record: bool = True) -> bool:
    """Whether a move is far beyond the usual change, or, as waves make that large, beats every earlier one."""
    if abs(move) > usual_changes * _usual_change(logs):
        return True
    record = RECORD_MARGIN * (np.sign(move) * np.diff(logs)).max()
    return by_record and bool(abs(move) > max(record, usual_changes * _chance_change(logs[-3:])))


def _driver_moved(driver: np.ndarray | None, at: int, jump: float, lags: int) -> bool:
    """Whether the driver made at least as large a move in the `lags` periods up to `at`."""
    if driver is None:
        return False
    logs = np.log1p(driver[max(0, at - lags - 1) : at + 1])
    moves = np.sign(jump) * (logs[1:] - logs[:-1])
    return bool((moves >= 0.7 * abs(jump)).any())


def shrunken_tail(
    values: np.ndarray, driver: np.ndarray | None, year: int, by_record: bool = True
) -> int | None:
    """Where the last one or two known values start, if they fell further than this series ever moves."""
    known = np.flatnonzero(np.isfinite(values))
    for length in range(SETTLED_AFTER - 1, 0, -1):
        if len(known) < length + 6:
            continue
        before, tail, at = values[known[:-length]], values[known[-length:]], int(known[-length])
        level = min(before[-1], _median(before[-3:]))
        if level < SMALLEST_LEVEL or tail.max() > 0.6 * level:
            continue
        fall = np.log1p(tail.max()) - np.log1p(level)
        same_last_year = at > year and values[at - year] < np.exp(fall / 2) * values[at - year - 1]
        unusual = _is_unusual(np.log1p(before[-24:]), fall, 5, by_record)
        if unusual and not same_last_year and not _driver_moved(driver, at, fall, year // 12):
            return at
    return None


def ends_in_a_leap(values: np.ndarray, driver: np.ndarray | None, year: int) -> bool:
    """Whether the last known value rose further than this series ever moves."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) < 7 or values[known[-1]] < max(SMALLEST_LEVEL, 2 * values[known[-4:-1]].max()):
        return False
    logs = np.log1p(values[known[-25:]])
    rise = logs[-1] - logs[-2]
    unusual = _is_unusual(logs[:-1], rise, 6) or rise > np.log(10) + logs[:-1].max() - logs[-2]
    return unusual and not _driver_moved(driver, int(known[-1]), rise, year // 2)


def level_change(values: np.ndarray, driver: np.ndarray | None, year: int) -> int | None:
    """Where the present level began, if the series jumped to it or rose from almost nothing."""
    known = np.flatnonzero(np.isfinite(values))
    if (opened := _opening(values[known])) is not None:
        return int(known[opened])
    if len(known) < 2 * SETTLED_AFTER:
        return None
    found = [
        at for at in (_jump(values, known, driver, year), _onset(values, known, driver)) if at is not None
    ]
    return max(found, default=None)


def _opening(counts: np.ndarray) -> int | None:
    """The start of the last few counts, if zeros came before, as when a clinic has just opened."""
    start = int(np.argmax(counts >= SMALLEST_LEVEL / 2))
    is_recent = start >= SETTLED_AFTER >= len(counts) - start
    was_idle = is_recent and not _median(counts[:start]) and counts[:start].max() <= counts[start:].min() / 10
    return start if was_idle else None


def _jump(values: np.ndarray, known: np.ndarray, driver: np.ndarray | None, year: int) -> int | None:
    logs = np.log1p(values[known])
    changes = np.diff(logs)
    for after in np.flatnonzero(np.abs(changes) > np.log(2.5))[::-1] + 1:
        earlier, later = logs[max(0, after - 6) : after], logs[after : after + 6]
        if min(len(earlier), len(later)) < SETTLED_AFTER:
            continue
        jump = changes[after - 1]
        apart = later.min() - earlier.max() if jump > 0 else earlier.min() - later.max()
        sudden = abs(jump) > 6 * _usual_change(later if jump > 0 else earlier) and apart > 0.7 * abs(jump)
        if sudden and not _driver_moved(driver, int(known[after]), jump, year // 2):
            return int(known[after])
    return None


def _onset(values: np.ndarray, known: np.ndarray, driver: np.ndarray | None) -> int | None:
    """The end of a first stretch that is far below all that follows, as before a code came into use."""
    counts = values[known]
    level = _median(counts[np.argmax(counts >= counts.max() / 10) :])
    start = int(np.argmax(counts >= level / 3))
    if level < SMALLEST_LEVEL or start < SETTLED_AFTER or len(counts) - start < SETTLED_AFTER:
        return None
    if _median(counts[:start]) > level / 20 or counts[start:].min() < level / 10:
        return None
    logs = np.log1p(counts)
    if np.diff(logs[start:]).mean() > np.diff(logs[start - SETTLED_AFTER : start + 1]).mean() / 3:
        return None  # steady growth, which never levelled off
    if driver is not None:
        # Early in an epidemic the driver is small too, and then nothing is amiss.
        early, late = (np.nansum(part) / len(part) for part in np.split(driver[known], [start]))
        if _median(counts[:start]) * late >= level * early / 20:
            return None
    return int(known[start])
