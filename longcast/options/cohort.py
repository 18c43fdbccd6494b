"""The options of `cohort`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, TypeAlias, Union

from longcast._cohort.definition import Definition, RecordsOptions
from longcast._core.options import MAIN, Option
from longcast.options.common import DateInput, Options, PathLike, TableInput

if TYPE_CHECKING:
    from ibis import BaseBackend
    from pandas import DataFrame

RecordsInput: TypeAlias = Union[PathLike, Mapping[str, Union[PathLike, "DataFrame"]], "BaseBackend"]


@dataclass(frozen=True, kw_only=True)
class CohortOptions(RecordsOptions, Options):
    """Turn health records into a counts table and a fitted delay."""

    heading = MAIN

    records: Annotated[
        RecordsInput,
        Option(
            "A folder with people, infections and diagnoses, or with OMOP tables; or a database URL.",
            "RECORDS",
        ),
    ] = field(kw_only=False, repr=False)  # a URL may hold a password
    codes: Annotated[
        TableInput | None,
        Option("Your own code list, with columns group and code.", "FILE", heading=Definition.heading),
    ] = None
    test_from: Annotated[
        DateInput | None,
        Option("The report's test period begins here, if not six months before the end.", "DATE"),
    ] = None
