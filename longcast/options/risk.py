"""The options of `risk train`, `risk evaluate` and `risk predict`."""

from dataclasses import dataclass
from typing import Annotated

from longcast._core.options import Option
from longcast._individual.choices import FeatureChoice, WindowRule
from longcast.options.common import ClusterOptions, DateInput, ProgressHook, SeedOption
from longcast.options.study import PredictionOptions, StudyOptions

WindowOption = Annotated[
    WindowRule,
    Option("Each person's first adequate four weeks, as in predict, or their fullest, as in the paper."),
]


@dataclass(frozen=True, kw_only=True)
class HeartRateOptions(ClusterOptions, StudyOptions):
    resting: Annotated[bool, Option("The heart rates are all at rest; no steps are needed.")] = False
    progress: ProgressHook = None


@dataclass(frozen=True, kw_only=True)
class RiskTrainOptions(HeartRateOptions, SeedOption):
    """Train and calibrate the heart-rate, symptom and combined forests."""

    default_out = "out/risk-model"

    features: Annotated[FeatureChoice, Option("The paper's features, or its way of choosing them.")] = (
        "published"
    )
    window: WindowOption = "first"


@dataclass(frozen=True, kw_only=True)
class RiskEvaluateOptions(RiskTrainOptions):
    """Test the three forests on people they have not seen, many times over."""

    default_out = "out/risk-evaluation"

    window: WindowOption = "best"
    trials: Annotated[int, Option("Random 70/30 splits of the people.", "N", 2, 100_000)] = 1000
    shuffle_labels: Annotated[bool, Option("Check for leaks: the ROC-AUC should fall to about 0.5.")] = False


@dataclass(frozen=True, kw_only=True)
class RiskPredictOptions(HeartRateOptions, PredictionOptions):
    """Give each person a risk from what is known so far, for `forecast --risk`."""

    default_out = "out/risk"

    as_of: Annotated[
        DateInput | None, Option("Use the weeks that are over by this day, if not the data's end.", "DATE")
    ] = None
