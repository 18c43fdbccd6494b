"""What a table must hold."""

import re
import unicodedata
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Schema:
    name: str
    columns: tuple[Column, ...]
    others: bool = False  # keep the remaining columns too: as text, or as typed by their file

    @property
    def names(self) -> list[str]:
        return [name for column in self.columns for name in column.names]


def header_key(header: str) -> str:
    """What two spellings of one header share: 'Long COVID', 'longCovid' and 'long_covid'."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", header).casefold())


def plain_name(header: str) -> str:
    """'Age Group' as 'age_group'."""
    return re.sub(r"\s+", "_", header.strip().lower())
