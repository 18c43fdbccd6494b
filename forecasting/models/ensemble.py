"""Ensembles that average their members' quantiles. The mean of independent paths would be too narrow."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from longcast._core.errors import FitError, InputError, MissingExtraError
from longcast._forecasting.forecast import checked_sample
from longcast._forecasting.history import History
from longcast._forecasting.model import Model, Sample


def quantile_average(
    members: Sequence[np.ndarray], weights: Sequence[np.ndarray | float], ranked_like: np.ndarray
) -> np.ndarray:
    """Return paths (draw × horizon) with the members' weighted mean quantiles. A weight may vary by horizon."""
    ordered = sum(weight * np.sort(member, axis=0) for member, weight in zip(members, weights, strict=True))
    paths = np.empty(ranked_like.shape)
    np.put_along_axis(paths, np.argsort(ranked_like, axis=0), ordered, axis=0)
    return paths


def averaged_paths(members: Sequence[np.ndarray]) -> np.ndarray:
    """Paths whose quantiles are the mean of the members', in the order of the members' mean path."""
    return quantile_average(members, [1] * len(members), np.sum(members, axis=0)) / len(members)


def combined(samples: Mapping[str, Sample], reasons: Mapping[str, str]) -> Sample:
    """The ensemble of the members that gave `samples`; the others failed for their `reasons`."""
    lacking = [f"{name} ({reason.rstrip('.')})" for name, reason in sorted(reasons.items())]
    if not samples:
        raise FitError(f"every member failed: {'; '.join(lacking)}")
    members = [samples[name] for name in sorted(samples)]
    fits = [member.fitted for member in members if member.fitted is not None]
    return Sample(
        averaged_paths([member.paths for member in members]),
        np.mean(fits, axis=0) if len(fits) == len(members) else None,
        assumptions=list(dict.fromkeys(text for member in members for text in member.assumptions)),
        lacking=list(dict.fromkeys([*lacking, *(text for member in members for text in member.lacking)])),
    )


@dataclass(frozen=True, kw_only=True)
class Ensemble(Model):
    """Any models with equal weights. One that fails is left out, and named in `Sample.lacking`."""

    members: tuple[Model, ...]

    def __post_init__(self) -> None:
        names = [member.name for member in self.members]
        if not names or len(set(names)) < len(names):
            raise InputError(f"The ensemble '{self.name}' needs members, each with its own name.")

    def columns(self) -> Sequence[str]:
        return [column for member in self.members for column in member.columns()]

    def learn(self, histories: Sequence[History]) -> Model:
        return replace(self, members=tuple(member.learn(histories) for member in self.members))

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        samples, reasons = {}, {}
        for member in self.members:
            try:
                # With its own copy of the stream, a member gives what it would give alone.
                samples[member.name] = checked_sample(member, history, deepcopy(random))
            except (FitError, MissingExtraError) as error:
                reasons[member.name] = str(error)
        return combined(samples, reasons)
