"""What keeps the brief to one printed sheet, in words that a board can read."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from longcast.pipeline.run import ForecastRun
from longcast.reports.formatting import capitalised, counted
from longcast.reports.page import Facts, Report, Section, Table, folded_after, sentences
from longcast.reports.plots import Plot

MAX_BANNERS, MAX_BANNER_CHARACTERS = 3, 600
# In print, on the shorter of A4 and Letter and in the widest of the usual fonts. Heights are in pixels.
SHEET_HEIGHT, LINE_HEIGHT, ROW_HEIGHT, LINE_CHARACTERS, PRINTED_PLOT = 945, 16.1, 19, 112, 0.62
MIN_ROWS, MAX_ROWS = 10, 25
ELSEWHERE = " The others follow later in the report."
_OPTION = re.compile(r"(?<!\w)--[a-z]|`")  # how each kind of caller spells one


def plain(text: str, run: ForecastRun) -> str:
    """Word a notice for a board: with nouns for column names, and without the advice that names an option."""
    clauses = [clause for clause in re.split(r"(?<=[.;]) ", text) if not _OPTION.search(clause)]
    text = " ".join(clauses).rstrip(".;") or "Something needs attention: see the notes"
    nouns = {column: run.options.noun_of(column) for column in run.data_through}
    # A noun may hold its own column's name, so nouns are matched too, and the longest first.
    names = "|".join(map(re.escape, sorted([*nouns, *nouns.values()], key=len, reverse=True)))
    text = re.sub(
        rf"(?:[Tt]he series )?(?<!\w)('?)({names})\1(?!\w)", lambda found: nouns.get(found[2], found[2]), text
    )
    return f"{capitalised(text)}."


def banners(texts: Sequence[str], run: ForecastRun) -> list[str]:
    """Return as many banners as the sheet has room for. The notes give them all in full."""
    worded = [plain(text, run) for text in texts]
    lengths = np.cumsum([len(text) for text in worded])
    shown = worded[: int(np.clip((lengths <= MAX_BANNER_CHARACTERS).sum(), 1, MAX_BANNERS))]
    if len(shown) < len(worded):
        shown[-1] += f" The notes at the end have {counted(len(worded) - len(shown), 'more warning')}."
    return shown


def fit_to_sheet(report: Report) -> tuple[int, float]:
    """Return how many rows of a table the sheet has room for, and the scale at which the brief then fits."""

    def height(text: str, size: float, gap: float) -> float:
        """`size` is the font's, as a multiple of the body's."""
        return gap + LINE_HEIGHT * size * np.ceil(len(text) * size / LINE_CHARACTERS) if text else 0

    used = height(report.title, 1, 8) + height(report.headline, 1.75, -8) + height(report.standfirst, 1, 8)
    used += sum(height(banner, 1, 22) for banner in report.banners)
    for section in report.brief:
        used += height(section.title, 1.25, 14)
        for block in section.blocks:
            if isinstance(block, Facts):
                used += 45 + max(height(fact.meaning * len(block.facts), 1, 0) for fact in block.facts)
            elif isinstance(block, Plot):
                used += 75 + PRINTED_PLOT * block.height + height(block.caption, 0.9, 0)
            elif isinstance(block, Table):
                used += 40 + height(block.footnote + ELSEWHERE, 0.87, 0)
            used += 0 if isinstance(block, Facts) else sum(height(text, 1, 8) for text in sentences(block))
    rows = int(np.clip((SHEET_HEIGHT - used) / ROW_HEIGHT, MIN_ROWS, MAX_ROWS))
    shown = max((len(block.rows) for _, block in report.blocks() if isinstance(block, Table)), default=0)
    return rows, min(1, SHEET_HEIGHT / (used + ROW_HEIGHT * min(rows, shown)))


def fitted(section: Section, rows: int) -> Section:
    """Fold away the rows of a section's last block, a table, that the sheet has no room for."""
    *words, table = section.blocks
    if not isinstance(table, Table) or len(table.rows) <= rows:
        return section
    table = replace(table, caption=table.caption + ELSEWHERE)
    return replace(section, blocks=[*words, *folded_after(table, rows)])
