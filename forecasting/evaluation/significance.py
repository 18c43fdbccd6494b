"""Relative skill, and whether a difference in it is more than chance.

Each pair of models is compared on the forecasts that both made. Leaving out one origin at a time, with all
its locations, shows how much a model's skill rests on each. Neighbouring origins forecast the same periods,
so only the slowest waves of that series count as independent evidence (the equal-weighted cosine estimator),
and Student's t allows for how few they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

FALSE_ALARMS = 0.05
MIN_ORIGINS = 6
ORIGINS_PER_OVERLAP = 1.5  # for each degree of freedom; chosen on simulated models of equal skill

LEADS, WITHIN_NOISE, BEHIND, UNDECIDED = "leads", "within noise", "behind", "too few origins to tell"


def pairwise_totals(scores: np.ndarray, groups: np.ndarray) -> Iterator[np.ndarray]:
    """For each rival, yield 3 × group × model: the model's total, the rival's, and how many tasks both did.

    `scores` is task × model, NaN where a model made no forecast.
    """
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    made, scores = np.isfinite(scores[order]), np.nan_to_num(scores[order])
    for rival in range(scores.shape[1]):
        both, totals = made & made[:, [rival]], np.zeros((3, groups.max() + 1, scores.shape[1]))
        for total, weight in zip(totals, (scores, scores[:, [rival]], 1.0), strict=True):
            total[groups[order[starts]]] = np.add.reduceat(both * weight, starts)
        yield totals


def log_skill(totals: Iterator[np.ndarray]) -> np.ndarray:
    """Return the mean log of a model's ratios to its rivals, itself included. Lower is better."""
    logs, rivals = np.zeros(1), np.zeros(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        for own, theirs, shared in totals:
            logs = logs + np.where(own == theirs, 0, np.log(own / theirs))
            rivals = rivals + (shared > 0)
        # A model that met no other has no standing among them.
        alone = (rivals == 1) & ((rivals > 0).sum(axis=-1, keepdims=True) > 1)
        return np.where(alone, np.nan, logs / rivals)


@cache
def _t_table(freedom: float) -> tuple[np.ndarray, np.ndarray]:
    """Return Student's t and its cumulative chances. Importing scipy for it would add 0.2 s to every forecast."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 20_001)
    # With t = √freedom × tan(angle), the density is a power of the cosine.
    chances = np.append(0, (np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1)).cumsum())
    return np.sqrt(freedom) * np.tan(angles), chances / chances[-1]


def student_t(freedom: np.ndarray, values: np.ndarray | float, inverse: bool = False) -> np.ndarray:
    """Return the chance below each value, or with `inverse` the value at each chance. NaN without `freedom`."""
    found, values = np.full(freedom.shape, np.nan), np.broadcast_to(values, freedom.shape)
    for one in np.unique(freedom[np.isfinite(freedom)]):
        points, chances = _t_table(one)
        given, wanted = (chances, points) if inverse else (points, chances)
        found[freedom == one] = np.interp(values[freedom == one], given, wanted)
    return found


@dataclass(frozen=True)
class Ranking:
    """The models' skill in each group of tasks. Arrays are group × model unless they say otherwise."""

    log_skill: np.ndarray
    waves: np.ndarray  # group × wave × model: the sum of squares of a contrast of these is its variance
    freedom: np.ndarray  # NaN where a model has too few origins

    @classmethod
    def of(
        cls, scores: np.ndarray, groups: np.ndarray, origins: np.ndarray, overlap: np.ndarray
    ) -> "Ranking":
        """Rank `scores` (task × model).

        `origins` numbers each task's origin from 0 inside its group, and `overlap` says, by group, how many
        origins in a row forecast one period.
        """
        shape = (groups.max() + 1, origins.max() + 1, scores.shape[1])
        seen = np.zeros(shape, bool)
        np.logical_or.at(seen, (groups, origins), np.isfinite(scores))

        def whole_and_left_out() -> Iterator[np.ndarray]:
            for totals in pairwise_totals(scores, groups * shape[1] + origins):
                by_origin = np.zeros((3, shape[0] * shape[1], shape[2]))
                by_origin[:, : totals.shape[1]] = totals
                by_origin = by_origin.reshape(3, *shape)
                whole = by_origin.sum(axis=2, keepdims=True)
                yield np.concatenate([whole, whole - by_origin], axis=2)

        skills = log_skill(whole_and_left_out())
        own, overlap = seen.sum(axis=1), overlap[:, None]
        freedom = np.round(own / np.maximum(ORIGINS_PER_OVERLAP * overlap, np.cbrt(np.maximum(own, 1))))
        freedom = np.maximum(freedom, 2)
        is_enough = (own >= np.maximum(MIN_ORIGINS, 2 * overlap)) & np.isfinite(skills).all(axis=1)
        count = np.zeros((shape[0], 1, 1))
        np.maximum.at(count[:, 0, 0], groups, origins + 1)
        position, most = np.arange(shape[1]), freedom.max(axis=1)[:, None, None]
        wave = np.arange(1, most.max() + 1)[:, None]
        cosines = np.cos(np.pi * wave * (position + 0.5) / count) * (position < count) * (wave <= most)
        left_out = np.where(is_enough[:, None], skills[:, 1:], 0)
        waves = cosines * np.sqrt(2 * (count - 1) / count / most) @ left_out
        return cls(skills[:, 0], waves, np.where(is_enough, freedom, np.nan))

    def margin(self, rival: np.ndarray, tail: np.ndarray | float = FALSE_ALARMS / 2) -> np.ndarray:
        """Return how far chance may move each model's log skill from that of its group's `rival`."""
        groups = np.arange(len(rival))
        errors = np.linalg.norm(self.waves - self.waves[groups, :, rival][..., None], axis=1)
        return -errors * student_t(np.minimum(self.freedom, self.freedom[groups, rival][:, None]), tail, True)

    @cached_property
    def leader(self) -> np.ndarray:
        """By group. Of models that tie, the first."""
        return np.nan_to_num(self.log_skill, nan=np.inf, posinf=np.inf).argmin(axis=1)

    @cached_property
    def confidence_set(self) -> np.ndarray:
        """The models that the data can't tell from the best (Hansen, Lunde and Nason, 2011).

        While any model is clearly worse than the mean of those left, or than another one of them, the
        clearest case goes. Both tests allow for the number of models.
        """
        kept = np.isfinite(self.freedom)
        while len(groups := np.flatnonzero(kept.sum(axis=1) > 1)):
            chances = _chances(self.log_skill[groups], self.waves[groups], self.freedom[groups], kept[groups])
            goes = chances.min(axis=1) < FALSE_ALARMS
            if not goes.any():
                break
            kept[groups[goes], chances.argmin(axis=1)[goes]] = False
        return kept

    @property
    def detectable(self) -> np.ndarray:
        """The gap to the leader, as a share of its score, beyond which a model would surely be behind."""
        size = np.maximum(self.confidence_set.sum(axis=1, keepdims=True), 2)
        with np.errstate(over="ignore"):
            gaps = np.expm1(self.margin(self.leader, FALSE_ALARMS / (_tests(size) * size * (size - 1))))
        return np.where(np.arange(gaps.shape[1]) == self.leader[:, None], np.nan, gaps)

    @property
    def standings(self) -> np.ndarray:
        """In words. A model that met no other has none."""
        is_leader = np.arange(self.log_skill.shape[1]) == self.leader[:, None]
        is_alone = np.isnan(self.log_skill) | ((~np.isnan(self.log_skill)).sum(axis=1, keepdims=True) < 2)
        is_tested = np.isfinite(self.freedom) & (np.isfinite(self.freedom).sum(axis=1, keepdims=True) > 1)
        # Skill is infinite beside a rival that was never wrong.
        is_behind = np.isposinf(self.log_skill) | (is_tested & ~self.confidence_set)
        return np.select(
            [is_alone, is_leader, is_behind, is_tested], ["", LEADS, BEHIND, WITHIN_NOISE], UNDECIDED
        )


def _tests(size: np.ndarray) -> np.ndarray:
    """Between two models, the test against their mean is the test against each other."""
    return np.where(size > 2, 2, 1)


def _chances(skill: np.ndarray, waves: np.ndarray, freedom: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return, for each kept model, the chance that one of so many equal models would look as bad."""
    size, skill = kept.sum(axis=1, keepdims=True), np.where(kept, skill, 0)

    def chance(rival: np.ndarray, rival_waves: np.ndarray, degrees: np.ndarray) -> np.ndarray:
        # The floor keeps rounding from setting two identical models apart.
        errors = np.linalg.norm(waves - rival_waves, axis=1) + 1e-9
        return np.nan_to_num(student_t(degrees, (rival - skill) / errors), nan=1)

    mean_waves = waves @ (kept / size)[..., None]
    found = size * chance(skill.sum(axis=1, keepdims=True) / size, mean_waves, freedom)
    for i in range(skill.shape[1]):
        paired = (
            size * (size - 1) * chance(skill[:, [i]], waves[..., [i]], np.minimum(freedom, freedom[:, [i]]))
        )
        found = np.minimum(found, np.where(kept[:, [i]], paired, 1))
    return np.where(kept, _tests(size) * found, 1)
