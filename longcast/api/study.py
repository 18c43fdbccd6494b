"""What the functions on a study's people share."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Self, TypeVar

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._individual.saved import refuse_other_model
from longcast._individual.study import Study
from longcast.api.result import Result
from longcast.options.common import PathLike
from longcast.options.study import ModelInput, StudyOptions, TrainedModel

Trained = TypeVar("Trained", bound=TrainedModel)


def open_study(options: StudyOptions) -> Study:
    return Study(options.study, options.parsing)


def trained_model(given: ModelInput, kind: type[Trained]) -> Trained:
    """Return the model itself, or load it from its folder."""
    if isinstance(given, kind):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"{option('model')} must be the folder or the result of `{kind.kind}_train`, not {type(given).__name__}."
        )
    return kind.load(given)


@dataclass(kw_only=True, eq=False, repr=False)
class StudyResult(Result):
    """A result about people, whose files only their owner can read."""

    is_private = True

    def finished(self, study: Study, options: StudyOptions) -> Self:
        """Take on the study's notices, and write the files if `options` ask for them."""
        self.notices, self.inputs = study.notices, options.files
        if options.out:
            self.write(options.out)
        return self


@dataclass(kw_only=True, eq=False, repr=False)
class TrainingResult(StudyResult, Generic[Trained]):
    """A result with a `model`. It is saved beside the tables, and the result can stand for it."""

    model: Trained

    def as_input(self, name: str) -> object:
        return self.model if name == "model" else super().as_input(name)

    def write(self, out: PathLike) -> Path:
        refuse_other_model(out, self.model.kind)
        return super().write(out)

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        self.model.saved().write(folder)
