"""The options of `severity train`, `severity evaluate` and `severity predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from longcast._core.options import Option
from longcast._individual.choices import DEFAULT_BACKBONE, NO_BACKBONE, Objective, SeverityModelName
from longcast.options.common import DateInput, PathLike, ProgressHook, SeedOption
from longcast.options.study import ModelInput, PredictionOptions, StudyOptions


@dataclass(frozen=True, kw_only=True)
class SeverityTrainOptions(SeedOption, StudyOptions):
    """Compare the network, XGBoost and the last score on five splits, and save them."""

    default_out = "out/severity-model"

    backbone: Annotated[
        PathLike | None,
        Option(
            f"A Hugging Face model or folder, which runs on this machine: {DEFAULT_BACKBONE} by default. "
            f"'{NO_BACKBONE}' leaves the network out.",
            "NAME",
        ),
    ] = None
    index: Annotated[int, Option("The RECOVER index: 2023 or 2024.", "YEAR")] = 2023
    history: Annotated[Sequence[str], Option("Also use this column of participants.", "COLUMN")] = ()
    objective: Annotated[
        Objective, Option("Train the confounder head on the score (paper) or on its mean (cal).")
    ] = "paper"
    fine_tune: Annotated[bool, Option("Train the backbone too, on a GPU if there is one.")] = False
    progress: ProgressHook = None


@dataclass(frozen=True, kw_only=True)
class SeverityEvaluateOptions(SeverityTrainOptions):
    """Compare the models on five splits without saving them, or test a trained one."""

    default_out = "out/severity-evaluation"

    model: Annotated[ModelInput | None, Option("Test this trained model, on people new to it.", "DIR")] = None


@dataclass(frozen=True, kw_only=True)
class SeverityPredictOptions(PredictionOptions):
    """Give each person's score three months after their latest visit, with a 90% interval."""

    default_out = "out/severity"

    use: Annotated[SeverityModelName | None, Option("The model to use, if not the best in validation.")] = (
        None
    )
    as_of: Annotated[DateInput | None, Option("Ignore visits after this day.", "DATE")] = None
    backbone: Annotated[PathLike | None, Option("Where the backbone is, if it has moved.", "NAME")] = None
    progress: ProgressHook = None
