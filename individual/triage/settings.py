"""The choices behind a triage model. The command line imports this, so it imports nothing heavy."""

from dataclasses import dataclass
from typing import Literal

from longcast._core.caller import option
from longcast._core.errors import InputError

ModelName = Literal["logistic", "knn", "svm", "forest", "xgboost"]
Signals = Literal["both", "steps", "heart-rate"]
Cohort = Literal["all", "high-frequency", "fitbit"]
Goal = Literal["pr-auc", "recall"]

# Days are counted back from the test: the baseline is days 60 to 22, and detection days 21 to 1.
HISTORY_DAYS = 60
DETECTION_DAYS = 21


@dataclass(frozen=True)
class FeatureWindow:
    """The days that features summarise: `days` of them, the last `end` days before the test."""

    end: int = 1
    days: int = 5

    def __post_init__(self) -> None:
        if self.end < 1 or self.days < 1 or self.start > DETECTION_DAYS:
            raise InputError(
                f"A window of {self.days} days that ends {self.end} before the test does not lie in the "
                f"{DETECTION_DAYS} days before it. Change {option('window_days')} or {option('window_end')}."
            )

    @property
    def start(self) -> int:
        return self.end + self.days - 1

    def __str__(self) -> str:
        return f"days −{self.start} to −{self.end}" if self.days > 1 else f"day −{self.end}"


GRID = tuple(FeatureWindow(end, days) for end in (1, 2, 3, 5, 7, 10) for days in (1, 3, 5, 7, 10))


@dataclass(frozen=True, kw_only=True)
class TriageSettings:
    model: ModelName = "logistic"
    signals: Signals = "both"
    cohort: Cohort = "all"
    window: FeatureWindow = FeatureWindow()
    search_window: bool = False
    tune_for: Goal = "pr-auc"
    min_readings: int | None = None  # a night's, in place of each device's own minimum

    @property
    def windows(self) -> tuple[FeatureWindow, ...]:
        return GRID if self.search_window else (self.window,)

    @property
    def used_signals(self) -> list[int]:
        """Positions on the axis that holds resting heart rate and steps."""
        return {"both": [0, 1], "heart-rate": [0], "steps": [1]}[self.signals]
