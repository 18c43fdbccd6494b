"""What a report is made of, and the one self-contained HTML page that shows it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import longcast
from longcast.reports.charts import Chart
from longcast.reports.formatting import capitalised, counted
from longcast.reports.plots import Plot
from longcast.reports.svg import svg

if TYPE_CHECKING:
    from jinja2 import Template

# Pixels in the widest of the usual fonts: of a character, of a cell's padding, and of each screen's table.
CHARACTER_WIDTH, CELL_PADDING = 8.2, 7
TABLE_WIDTHS = {"over-desk": 820, "over-tablet": 520, "over-phone": 362}
MAP_WIDTH = 180  # on a phone, of all the shaded columns together
LABEL_CHARACTERS = 10  # a longer word in a label may break


@dataclass(frozen=True)
class Table:
    """Cells as they are shown. The first `labels` columns are words; the rest are figures."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    labels: int = 1
    strong: Sequence[int] = ()  # rows that stand out, such as a total
    order: str = ""  # how the rows are sorted, such as "Largest first", unless that is by date
    shades: Sequence[Sequence[float]] = ()  # by row, from 0 to 1: the colour of the first figures
    title: str = ""  # for a table that its section's heading does not explain

    @property
    def footnote(self) -> str:
        return f"{self.order}. {self.caption}".strip() if self.order and len(self.rows) > 1 else self.caption

    @property
    def shaded_columns(self) -> range:
        return range(self.labels, self.labels + (len(self.shades[0]) if self.shades else 0))

    @property
    def overflow(self) -> str:
        """The style class for the screens that are too narrow for the table, even with its cells wrapped."""
        width = float(MAP_WIDTH if self.shades else 0)
        for i, (header, *cells) in enumerate(zip_longest(self.headers, *self.rows, fillvalue="")):
            longest = max(map(len, " ".join(cells).split()), default=0)
            in_header = 0.9 * max(map(len, header.split()), default=0)
            characters = LABEL_CHARACTERS if i < self.labels else max(longest + 0.5, in_header)
            width += 0 if i in self.shaded_columns else CHARACTER_WIDTH * characters + CELL_PADDING
        return next((name for name, room in TABLE_WIDTHS.items() if width > room), "")


def values_table(plot: Plot) -> Table:
    rows = zip(plot.labels, *plot.texts.values(), strict=True)
    return Table([plot.axis_header, *plot.texts], [row for row in rows if any(row[1:])])


@dataclass(frozen=True)
class Fact:
    value: str
    meaning: str


@dataclass(frozen=True)
class Facts:
    """A row of key figures."""

    facts: Sequence[Fact]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Highlighted:
    """Running text whose pieces are shaded by a weight from 0 to 1."""

    pieces: Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Links:
    items: Sequence[tuple[str, str]]  # each one's text and address


@dataclass(frozen=True)
class Folded:
    """Detail that opens on a click."""

    summary: str
    blocks: Sequence["Block"]


# A plain string is a paragraph.
Block = str | Table | Plot | Chart | Facts | Bullets | Highlighted | Links | Folded


def sentences(block: Block) -> list[str]:
    """Return a block's running text. Tables, charts and what is folded have none."""
    if isinstance(block, Facts):
        return [f"{capitalised(fact.value)} {fact.meaning}." for fact in block.facts]
    return [block] if isinstance(block, str) else list(block.items) if isinstance(block, Bullets) else []


def folded_after(table: Table, count: int) -> list[Block]:
    """Show a table's first rows, and fold the rest away."""
    if len(table.rows) <= count:
        return [table]
    first = replace(table, rows=table.rows[:count], shades=table.shades[:count])
    rest = replace(
        table, rows=table.rows[count:], shades=table.shades[count:], caption="", strong=(), title=""
    )
    return [first, Folded(f"The next {counted(len(rest.rows), 'row')}", [rest])]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    place: str = ""  # the place or region that it is about; its name links here from the contents and tables


@dataclass(frozen=True)
class Report:
    title: str
    headline: str
    sections: Sequence[Section]
    standfirst: str = ""
    banners: Sequence[str] = ()  # what a reader must know before trusting the numbers
    brief: Sequence[
        Section
    ] = ()  # page one, which prints on a sheet of its own and is followed by the contents
    brief_scale: float = 1  # in print

    def blocks(self) -> Iterator[tuple[Section, Block]]:
        for section in (*self.brief, *self.sections):
            for block in section.blocks:
                for inner in block.blocks if isinstance(block, Folded) else [block]:
                    yield section, inner

    def html(self) -> str:
        anchors = {section.place: f"#s{i}" for i, section in enumerate(self.sections, 1) if section.place}
        return _template().render(report=self, anchors=anchors, version=longcast.__version__)

    def write(self, path: Path) -> None:
        path.write_text(self.html(), encoding="utf-8")


@cache
def _template() -> "Template":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("longcast.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(kind=lambda block: type(block).__name__, svg=svg, values_table=values_table)
    return environment.get_template("page.html")
