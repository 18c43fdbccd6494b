"""What a table must hold."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

# A count is a number that may be suppressed ("<5", "*"). A time is local; a utc_time may end in Z.
# A raw column stays as its file holds it, for a caller that checks the cells itself.
Kind = Literal["text", "date", "time", "utc_time", "number", "count", "flag", "raw"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "text"
    optional: bool = False  # the column may be absent, and its cells blank
    blanks: bool = False  # its cells may be blank
    aliases: tuple[str, ...] = ()
    remedy: str = ""  # what to do when it is absent, if an option settles that

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)


SIMULATED = Column("simulated", "flag", optional=True)  # follows made-up people into models and reports


@dataclass(frozen=True)
class Schema:
    name: str
    columns: tuple[Column, ...]
    others: bool = False  # keep the remaining columns too: as text, or as typed by their file

    @property
    def names(self) -> list[str]:
        return [name for column in self.columns for name in column.names]


def header_key(header: str) -> str:
    """Return what two spellings of one header share: 'Long COVID', 'longCovid' and 'long_covid'."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", header).casefold())


def matching_columns(names: Iterable[str], *patterns: str) -> list[str]:
    """Return, sorted, the names that fit a pattern with *, in any letter case and spacing."""
    keys = [header_key(pattern) for pattern in patterns]
    return sorted(name for name in names if any(fnmatchcase(header_key(name), key) for key in keys))


def plain_name(header: str) -> str:
    """Write 'Age Group' as 'age_group'."""
    return re.sub(r"\s+", "_", header.strip().lower())
