"""Combine models' forecasts. The mean of their independent paths would be too narrow, so it is never taken."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from longcast._core.errors import FitError, InputError, MissingExtraError
from longcast._forecasting.driven_model import DrivenModel
from longcast._forecasting.forecast import checked_sample
from longcast._forecasting.history import History
from longcast._forecasting.model import Model, Sample, attempt, checked_samples

Results = Sequence[Sample | FitError]


def quantile_average(
    members: Sequence[np.ndarray], weights: Sequence[np.ndarray | float], ranked_like: np.ndarray
) -> np.ndarray:
    """Return paths (draw × horizon) with the members' weighted mean quantiles. A weight may vary by horizon."""
    ordered = sum(weight * np.sort(member, axis=0) for member, weight in zip(members, weights, strict=True))
    paths = np.empty(ranked_like.shape)
    np.put_along_axis(paths, np.argsort(ranked_like, axis=0), ordered, axis=0)
    return paths


def linear_pool(members: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Take whole paths from each of `members` (member × draw × horizon), in proportion to its weight."""
    draws = members.shape[1]
    owners = np.searchsorted(weights.cumsum(), (random.permutation(draws) + 0.5) / draws)
    return members[owners, np.arange(draws)]


@dataclass(frozen=True, kw_only=True)
class Combination(DrivenModel):
    """A weighted ensemble. A member that fails is left out, and named in `Sample.lacking`."""

    members: tuple[Model, ...]
    weights: Sequence[float] | Mapping[str, float] | None = None  # in any unit; None weighs all alike
    pool: Literal["quantile", "linear"] = "quantile"

    def __post_init__(self) -> None:
        names = [member.name for member in self.members]
        if not names or len(set(names)) < len(names):
            raise self._error("needs members, each with its own name")
        if self.pool not in ("quantile", "linear"):
            raise self._error(f"has the pool '{self.pool}'. Choose quantile or linear")
        if any(isinstance(member, DrivenModel) and member.own_risk for member in self.members):
            raise self._error("has a member with its own table of risks. Give that to the ensemble")
        weights = [1] * len(names) if self.weights is None else self.weights
        if isinstance(weights, Mapping):
            weights = [weights[name] for name in names] if set(weights) == set(names) else ()
        found = np.atleast_1d(weights)
        is_valid = (
            found.dtype.kind in "iuf" and np.isfinite(found).all() and (found >= 0).all() and found.any()
        )
        if found.shape != (len(names),) or not is_valid:
            raise self._error(
                f"needs one weight of 0 or more for each of its {len(names)} members, not all 0"
            )
        object.__setattr__(self, "weights", None if self.weights is None else tuple(found.tolist()))

    def _error(self, fault: str) -> InputError:
        return InputError(f"The ensemble '{self.name}' {fault}.")

    @property
    def is_quick(self) -> bool:  # type: ignore[override]
        return all(member.is_quick for member in self.members)

    @property
    def is_batched(self) -> bool:  # type: ignore[override]
        return all(member.is_batched for member in self.members)

    def columns(self) -> Sequence[str]:
        return [*super().columns(), *(column for member in self.members for column in member.columns())]

    def learn(self, histories: Sequence[History]) -> Model:
        def learnt(member: Model) -> Model:
            found = attempt(member.learn, [member.view(history) for history in histories])
            return _Failed(name=member.name, error=found) if isinstance(found, FitError) else found

        return replace(self, members=tuple(map(learnt, self.members)))

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        return checked_sample(self, history, random)

    def sample_many(self, histories: Sequence[History], randoms: Sequence[np.random.Generator]) -> Results:
        def results(member: Model) -> Results:
            try:
                # With its own copy of each stream, a member gives what it would give alone.
                return checked_samples(member, histories, deepcopy(randoms))
            except MissingExtraError as error:
                return [FitError(str(error))] * len(histories)

        by_location = zip(*map(results, self.members), strict=True)
        return [self._combined(found, random) for found, random in zip(by_location, randoms, strict=True)]

    def _combined(self, results: Results, random: np.random.Generator) -> Sample | FitError:
        samples, shares, lacking = [], list[Any](), []
        given = zip(self.members, self.weights or [1] * len(results), results, strict=True)
        for member, weight, result in sorted(given, key=lambda one: one[0].name):
            if isinstance(result, FitError):
                lacking.append(f"{member.name} ({str(result).rstrip('.')})")
            elif weight:
                samples.append(result)
                shares.append(weight)
        if not samples:
            return FitError(f"every member failed: {'; '.join(lacking)}")
        members, weights = np.array([one.paths for one in samples], float), np.divide(shares, np.sum(shares))
        fits = [one.fitted for one in samples if one.fitted is not None]
        return Sample(
            linear_pool(members, weights, random)
            if self.pool == "linear"
            else quantile_average(list(members), list(weights), np.tensordot(weights, members, 1)),
            weights @ np.array(fits) if len(fits) == len(samples) else None,
            assumptions=list(dict.fromkeys(text for one in samples for text in one.assumptions)),
            lacking=list(dict.fromkeys([*lacking, *(text for one in samples for text in one.lacking)])),
        )


@dataclass(frozen=True, kw_only=True)
class _Failed(Model):
    """A member that could not learn."""

    error: FitError

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        raise self.error
