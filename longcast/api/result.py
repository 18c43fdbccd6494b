"""The one kind of result that every function returns."""

import html
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.notices import Level, Notices
from longcast.options.common import PathLike
from longcast.output.folder import output_folder, write_csv
from longcast.reports.page import Report, Section


@dataclass(kw_only=True, eq=False, repr=False)
class Result(ABC):
    """What a function found: a `headline`, `notes`, `problems`, `tables` and a `report`, which `write` saves."""

    table_names: ClassVar[Sequence[str]] = ()  # attributes, each written as a CSV file of its name
    main_file: ClassVar[str] = "report.html"
    is_private: ClassVar[bool] = False  # person-level files are readable by their owner only

    notices: Notices = field(default_factory=Notices)
    inputs: Sequence[object] = ()  # files among these are never overwritten
    out: Path | None = None  # the folder that it was last written to

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.headline!r})"

    def _repr_html_(self) -> str:
        """Show the report in a notebook. The frame keeps its styles from the notebook's."""
        page = html.escape(self.page())
        return f'<iframe srcdoc="{page}" sandbox style="width:100%;height:40em;border:0"></iframe>'

    def page(self) -> str:
        """Return the report as HTML."""
        return self.report.html()

    @abstractmethod
    def make_report(self) -> Report: ...

    @cached_property
    def report(self) -> Report:
        return self.make_report()

    @property
    def report_path(self) -> Path | None:
        """Where the report is, once it has been written."""
        return self.out / "report.html" if self.out else None

    @property
    def headline(self) -> str:
        return self.report.headline

    @property
    def notes(self) -> list[str]:
        """What a reader should know, the most important first."""
        return [*self.notices.texts(Level.FEED, Level.BANNER), *self.notices.notes]

    @property
    def problems(self) -> list[str]:
        """What is missing from the results. The command exits with 3 if there is anything."""
        return self.notices.problems

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table, by the name of its file without the ending."""
        return {name: getattr(self, name) for name in self.table_names}

    def summary(self) -> Sequence[Section]:
        """Return what the command prints: titles in bold, then paragraphs and tables."""
        return [Section(self.headline, [])]

    def as_input(self, name: str) -> object:
        """Return what this result gives to another function's option `name`."""
        raise InputError(
            f"{option(name)} can't take a {type(self).__name__}. Give one of its tables, or a path."
        )

    def write(self, out: PathLike) -> Path:
        """Write what the command writes, and return the path of the main file."""
        with output_folder(
            out, writer=type(self).__name__, private=self.is_private, inputs=self.inputs
        ) as folder:
            self.write_files(folder)
        self.out = Path(out)
        return self.out / self.main_file

    def write_files(self, folder: Path) -> None:
        """Fill an empty folder."""
        self.report.write(folder / "report.html")
        for name, table in self.tables.items():
            write_csv(table, folder / f"{name}.csv")
