"""The one type for everything that a finished run tells its user. What stops a run is an `InputError`."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto


class Level(Enum):
    NOTE = auto()  # routine, and folded away in reports
    BANNER = auto()  # the reader must decide whether to trust the numbers
    FEED = auto()  # a banner about a broken feed, for which `run` exits with 3 and `forecast` does not
    PROBLEM = auto()  # something that was asked for is missing, so every command exits with 3


@dataclass(frozen=True)
class Notice:
    level: Level
    text: str


class Notices(list[Notice]):
    """Notices in the order in which they arose."""

    def add(self, level: Level, texts: Iterable[str]) -> "Notices":
        self.extend(Notice(level, text) for text in texts)
        return self

    def note(self, *texts: str) -> "Notices":
        return self.add(Level.NOTE, texts)

    def banner(self, *texts: str) -> "Notices":
        return self.add(Level.BANNER, texts)

    def feed(self, *texts: str) -> "Notices":
        return self.add(Level.FEED, texts)

    def problem(self, *texts: str) -> "Notices":
        return self.add(Level.PROBLEM, texts)

    def texts(self, *levels: Level) -> list[str]:
        """Return the distinct texts of these levels, in order."""
        return list(dict.fromkeys(notice.text for notice in self if notice.level in levels))

    @property
    def notes(self) -> list[str]:
        return self.texts(Level.NOTE)

    @property
    def banners(self) -> list[str]:
        """What heads a report: everything but the routine notes."""
        return self.texts(Level.PROBLEM, Level.FEED, Level.BANNER)

    @property
    def problems(self) -> list[str]:
        return self.texts(Level.PROBLEM)
