"""A report's first page as plain text, for the body of a mail."""

import textwrap
from itertools import zip_longest

from longcast.reports.page import Block, Report, Table, sentences

LINE_CHARACTERS = 72


def _wrapped(text: str) -> str:
    return textwrap.fill(text, LINE_CHARACTERS, break_on_hyphens=False)


def _table(table: Table) -> str:
    """Give each row a line of its own words, since a mail's font seldom keeps columns. Colours are left out."""
    lines = []
    for first, *cells in table.rows:
        named = enumerate(zip_longest(table.headers[1:], cells, fillvalue=""), start=1)
        figures = [
            f"{header}: {cell}" for i, (header, cell) in named if cell and i not in table.shaded_columns
        ]
        lines += [f"- {first}. {'; '.join(figures)}"] if figures else []
    return "\n".join(lines)


def _paragraphs(block: Block) -> list[str]:
    if isinstance(block, Table):
        return [_table(block), "" if block.shades else _wrapped(block.footnote)]
    return [_wrapped(text) for text in sentences(block)]


def brief_as_text(report: Report) -> str:
    paragraphs = [_wrapped(text) for text in (report.title, report.headline, report.standfirst)]
    paragraphs += [_wrapped(f"Take care: {banner}") for banner in report.banners]
    for section in report.brief:
        if section.title:
            paragraphs.append(f"{_wrapped(section.title)}\n{'-' * min(LINE_CHARACTERS, len(section.title))}")
        paragraphs += [text for block in section.blocks for text in _paragraphs(block)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
