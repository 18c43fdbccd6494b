"""What every model is, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from longcast._forecasting.explanation import Explanation
from longcast._forecasting.history import History


@dataclass(frozen=True)
class Sample:
    """Paths, with whatever else a model can tell about its fit."""

    paths: np.ndarray  # draw × horizon
    fitted: np.ndarray | None = None  # one-step fits beside `History.target`; their errors pair locations
    statistics: Mapping[str, float] = field(default_factory=dict)  # such as aic and sigma2
    explanation: Explanation | None = None
    assumptions: Sequence[str] = ()  # sentences that readers must see beside the numbers
    lacking: Sequence[str] = ()  # an ensemble's failed members, each with its reason
    borrowed_errors: np.ndarray | float = 0  # those of other locations that the paths lean on, as logs


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """A frozen specification. Subclass it, name it and write `sample`."""

    name: str
    is_quick: ClassVar[bool] = False  # takes milliseconds, so its track record can replay more

    def columns(self) -> Sequence[str]:
        """Columns to read beside the target and the driver. A * matches any text."""
        return ()

    def learn(self, histories: Sequence[History]) -> "Model":
        """The model to sample with, after a look at every location."""
        return self

    @abstractmethod
    def sample(self, history: History, random: np.random.Generator) -> np.ndarray | Sample:
        """`history.draws` joint paths of `history.horizon` periods. Raise `FitError` to decline."""
