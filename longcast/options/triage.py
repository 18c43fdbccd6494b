"""The options of `triage train`, `triage evaluate` and `triage rank`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, get_args

from longcast._core.options import Option
from longcast._individual.triage.settings import (
    Cohort,
    FeatureWindow,
    Goal,
    ModelName,
    Signals,
    TriageSettings,
)
from longcast.options.common import DateInput, JobsOption, ProgressHook, SeedOption
from longcast.options.study import PredictionOptions, StudyOptions


@dataclass(frozen=True, kw_only=True)
class TriageFitOptions(JobsOption, SeedOption, StudyOptions):
    heading = "Tests and features"

    cohort: Annotated[Cohort, Option("Everyone, those with raw readings, or those with a Fitbit's.")] = (
        TriageSettings.cohort
    )
    group: Annotated[
        str | None, Option("Keep tests with one value here, such as a household, in one fold.", "COLUMN")
    ] = None
    window_end: Annotated[int, Option("The features' last day, counted back from the test.", "N")] = (
        FeatureWindow.end
    )
    window_days: Annotated[int, Option("How many days the features summarise.", "N")] = FeatureWindow.days
    search_window: Annotated[bool, Option("Choose those two from a grid, inside each fold.")] = False
    tune_for: Annotated[Goal, Option("What the inner folds maximise. The paper's is recall.")] = (
        TriageSettings.tune_for
    )
    min_readings: Annotated[
        int | None, Option("Step-free readings that a night needs, if not the device's own minimum.", "N", 1)
    ] = None
    progress: ProgressHook = None

    def settings(self, model: ModelName, signals: Signals = "both") -> TriageSettings:
        return TriageSettings(
            model=model,
            signals=signals,
            cohort=self.cohort,
            window=FeatureWindow(self.window_end, self.window_days),
            search_window=self.search_window,
            tune_for=self.tune_for,
            min_readings=self.min_readings,
        )


@dataclass(frozen=True, kw_only=True)
class TriageTrainOptions(TriageFitOptions):
    """Fit a model to past tests, for `triage rank`."""

    heading = StudyOptions.heading
    default_out = "out/triage-model"

    model: Annotated[ModelName, Option("The classifier.")] = TriageSettings.model
    signals: Annotated[Signals, Option("What it learns from.")] = TriageSettings.signals


@dataclass(frozen=True, kw_only=True)
class TriageEvaluateOptions(TriageFitOptions):
    """Compare models, signals and cohorts with testing at random."""

    heading = StudyOptions.heading
    default_out = "out/triage-evaluation"

    model: Annotated[
        Sequence[ModelName],
        Option("A classifier. The first is also tried on each signal and cohort.", "NAME"),
    ] = get_args(ModelName)


@dataclass(frozen=True, kw_only=True)
class TriageRankOptions(PredictionOptions):
    """Make the morning's list of people to test."""

    default_out = "out/triage"

    date: Annotated[DateInput, Option("The day of testing. Only earlier days are used.", "DATE")]
    tests: Annotated[int, Option("How many tests there are.", "N", 1)]
