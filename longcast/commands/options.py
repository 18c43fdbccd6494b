"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from longcast._core.options import DateOrder, DecimalMark

Out = Annotated[Path, Option("--out", help="The folder to write to.")]
Seed = Annotated[int, Option("--seed", help="The same seed and input give the same numbers.")]
Jobs = Annotated[
    int | None, Option("--jobs", min=1, help="Processes for long work.", show_default="one per core")
]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]
DateOrderOption = Annotated[
    DateOrder | None, Option("--date-order", help="How to read 03/04/2022, if the file leaves it open.")
]
DecimalOption = Annotated[
    DecimalMark | None, Option("--decimal", help="The decimal mark, if the file leaves it open (1.234).")
]
