"""What every model is, and what it returns."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

import numpy as np

from longcast._core.errors import FitError, MissingExtraError
from longcast._forecasting.explanation import Explanation
from longcast._forecasting.history import History

MAX_COUNT = 1e12

Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Sample:
    """Paths, with whatever else a model can tell about its fit."""

    paths: np.ndarray  # draw × horizon
    fitted: np.ndarray | None = None  # one-step fits beside `History.target`; their errors pair locations
    statistics: Mapping[str, float] = field(default_factory=dict)  # such as aic and sigma2
    explanation: Explanation | None = None
    assumptions: Sequence[str] = ()  # sentences that readers must see beside the numbers
    lacking: Sequence[str] = ()  # an ensemble's failed members, each with its reason


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """A frozen specification. Subclass it, name it and write `sample`."""

    name: str
    is_quick: ClassVar[bool] = False  # takes milliseconds, so its track record can replay more
    is_batched: ClassVar[bool] = False  # `sample_many` gets every location in one call

    def columns(self) -> Sequence[str]:
        """Name the columns to read beside the target and the driver. A * matches any text."""
        return ()

    def learn(self, histories: Sequence[History]) -> "Model":
        """Return the model to sample with, after a look at every location."""
        return self

    @abstractmethod
    def sample(self, history: History, random: np.random.Generator) -> np.ndarray | Sample:
        """Draw `history.draws` joint paths of `history.horizon` periods. Raise `FitError` to decline."""

    def sample_many(
        self, histories: Sequence[History], randoms: Sequence[np.random.Generator]
    ) -> Sequence[np.ndarray | Sample | FitError]:
        """Sample each location with its own random stream. A location that fails gets its error."""
        pairs = zip(histories, randoms, strict=True)
        return [attempt(self.sample, history.copy(), random) for history, random in pairs]

    def view(self, history: History) -> History:
        """Return the history as this model is to see it."""
        return history


def attempt(step: Callable[..., Returned], *arguments: object) -> Returned | FitError:
    """Call a model's method. Users' models and libraries fail in many ways, and none may stop the others."""
    try:
        return step(*arguments)
    except FitError as error:
        return error
    except MissingExtraError:
        raise
    except Exception as error:
        failure = FitError(f"{type(error).__name__}: {error}")
        # As a note, since that survives the way back from a worker.
        failure.add_note("".join(traceback.format_exception(error)))
        return failure


def checked_samples(
    model: Model, histories: Sequence[History], randoms: Sequence[np.random.Generator]
) -> list[Sample | FitError]:
    """Return each location's sample, or a `FitError` where the model fails or breaks the contract."""
    results = attempt(lambda: model.sample_many([model.view(history) for history in histories], randoms))
    if isinstance(results, FitError):
        return [results] * len(histories)
    return [
        result if isinstance(result, FitError) else attempt(_checked, result, history)
        for result, history in zip(results, histories, strict=True)
    ]


def _checked(result: np.ndarray | Sample, history: History) -> Sample:
    sample = result if isinstance(result, Sample) else Sample(np.asarray(result, float))
    if sample.paths.shape != (history.draws, history.horizon):
        raise FitError(f"its paths have shape {sample.paths.shape}, not {(history.draws, history.horizon)}")
    if not (sample.paths.min() >= 0 and sample.paths.max() < MAX_COUNT):
        raise FitError("its paths are negative, missing or beyond any real count")
    return sample
