"""Writing what `risk` and `triage` find in a study."""

from collections.abc import Mapping
from typing import Protocol

import pandas as pd

from longcast._individual.saved import SavedModel
from longcast._individual.study import Study
from longcast.output.folder import PathLike, output_folder, write_csv
from longcast.reports.page import Report


class Reported(Protocol):
    @property
    def report(self) -> Report: ...


def write_result(out: PathLike, result: Reported, study: Study, model: SavedModel | None = None) -> None:
    """The report, and a CSV file named after each of the result's tables. Only their owner can read them."""
    inputs = study.source.values() if isinstance(study.source, Mapping) else ()
    with output_folder(out, private=True, inputs=inputs) as folder:
        result.report.write(folder / "report.html")
        for name, table in vars(result).items():
            if isinstance(table, pd.DataFrame):
                write_csv(table, folder / f"{name}.csv")
        if model:
            model.write(folder)
