"""The options that shape a forecast's report and its other files."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from longcast._core.options import Option


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    heading: ClassVar[str] = "The report and other files"

    title: Annotated[str | None, Option("The report's title.", "TEXT")] = None
    organisation: Annotated[str | None, Option("Whose report it is.", "TEXT")] = None
    all_places: Annotated[bool, Option("Past 30 places, write the others' sections beside the report.")] = (
        False
    )
    slides: Annotated[bool, Option("Also write forecast.pptx, with editable charts.")] = False
    figures: Annotated[bool, Option("Also write the report's charts as PNG.")] = False
    paths: Annotated[bool, Option("Also write every sample path, as paths.parquet.")] = False
