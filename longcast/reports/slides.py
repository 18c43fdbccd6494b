"""A report as PowerPoint slides, whose charts and tables can be edited."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pptx
from pptx.chart.data import CategoryChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE, XL_LEGEND_POSITION, XL_MARKER_STYLE
from pptx.enum.dml import MSO_LINE
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.util import Inches, Pt

from longcast.reports.charts import BLUE, INK, MUTED, RULE
from longcast.reports.page import Report, Section, Table, sentences
from longcast.reports.plots import Band, Line, Plot

WIDTH, HEIGHT, MARGIN = 13.333, 7.5, 0.6  # inches
TOP, FOOT = 1.45, 6.6  # of what stands between the heading and the caption
TITLE_ONLY = 5  # the layout's place in the default template
MAX_ROWS, LINE_CHARACTERS, MAX_LINES = 14, 100, 13
MAX_LEAD = 520  # characters; longer text gets slides of its own
SHADE = (226, 112, 58)


def _colour(code: str) -> RGBColor:
    return RGBColor.from_string(code[1:])


def _inert(text: str) -> str:
    """Blank what XML can't hold."""
    return re.sub(r"[\x00-\x1f]", " ", text)


def _fill(frame: Any, texts: Sequence[str], size: int, colour: str = INK, bold: bool = False) -> None:
    frame.word_wrap = True
    frame.text = "\n".join(map(_inert, texts))
    for paragraph in frame.paragraphs:
        paragraph.alignment, paragraph.space_before = PP_ALIGN.LEFT, Pt(size / 2 if len(texts) > 1 else 0)
        for font in (paragraph.font, *(run.font for run in paragraph.runs)):
            font.size, font.bold, font.color.rgb = Pt(size), bold, _colour(colour)


def _box(top: float, bottom: float) -> list[Inches]:
    return [Inches(length) for length in (MARGIN, top, WIDTH - 2 * MARGIN, bottom - top)]


class _Deck:
    def __init__(self, footer: str) -> None:
        self.file, self.footer = pptx.Presentation(), footer
        self.file.slide_width, self.file.slide_height = Inches(WIDTH), Inches(HEIGHT)

    def slide(self, heading: str, caption: str = "", lead: str = "") -> tuple[Any, float]:
        """Add a slide, with `lead` under its heading. Return its shapes, and where there is room from."""
        shapes = self.file.slides.add_slide(self.file.slide_layouts[TITLE_ONLY]).shapes
        title, room = shapes.title, TOP + 0.27 * -(-len(lead) // LINE_CHARACTERS)
        title.left, title.top, title.width, title.height = _box(0.3, TOP - 0.1)
        _fill(title.text_frame, [heading], 24, bold=True)
        if lead:
            _fill(shapes.add_textbox(*_box(TOP - 0.15, room)).text_frame, [lead], 14)
        for text, top in ((caption, FOOT - 0.05), (self.footer, HEIGHT - 0.42)):
            if text:
                _fill(shapes.add_textbox(*_box(top, top + 0.35)).text_frame, [text], 11, MUTED)
        return shapes, room

    def words(self, heading: str, texts: Sequence[str]) -> None:
        pages: list[list[str]] = []
        lines = MAX_LINES + 1.0
        for text in texts:
            length = 1.4 + len(text) // LINE_CHARACTERS
            if (lines := lines + length) > MAX_LINES:
                pages.append([])
                lines = length
            pages[-1].append(text)
        for page in pages:
            _fill(self.slide(heading)[0].add_textbox(*_box(TOP, FOOT)).text_frame, page, 18)

    def plot(self, heading: str, plot: Plot, lead: str) -> None:
        data, series = CategoryChartData(), plot.series()
        data.categories = plot.labels
        for name, _, values in series:
            # The space keeps a name from becoming a formula or a link in the chart's own workbook.
            data.add_series(re.sub(r"^(?=[={]|\w+:)", " ", _inert(name)), values)
        has_bars = all(isinstance(layer, Line) and layer.style == "bars" for layer in plot.layers)
        kind = XL_CHART_TYPE.COLUMN_STACKED if has_bars else XL_CHART_TYPE.LINE_MARKERS
        caption = ". ".join(filter(None, [plot.title, plot.caption]))
        shapes, top = self.slide(heading, caption, lead)
        chart = shapes.add_chart(kind, *_box(top, FOOT - 0.1), data).chart
        chart.font.size, chart.font.color.rgb = Pt(12), _colour(MUTED)
        chart.has_title, chart.has_legend = False, True
        chart.legend.position, chart.legend.include_in_layout = XL_LEGEND_POSITION.TOP, False
        scale = chart.value_axis
        scale.minimum_scale, scale.maximum_scale = 0, float(max(plot.scale))
        scale.tick_labels.number_format = (
            "0.0%" if plot.is_share else "#,##0" if max(plot.scale) > 5 else "General"
        )
        scale.major_gridlines.format.line.color.rgb = _colour(RULE)
        scale.format.line.fill.background()
        for drawn, (_, layer, _) in zip(chart.plots[0].series, series, strict=True):
            if has_bars:
                drawn.format.fill.solid()
                drawn.format.fill.fore_color.rgb = _colour(layer.color)
                continue
            style = "dashed" if isinstance(layer, Band) else layer.style
            drawn.smooth, line, marker = False, drawn.format.line, drawn.marker
            line.color.rgb, line.width = _colour(layer.color), Pt(2.25 if style == "line" else 1)
            line.dash_style = MSO_LINE.SOLID if style == "line" else MSO_LINE.DASH
            if style in ("points", "rings"):
                line.fill.background()
            marker.style = XL_MARKER_STYLE.NONE if style in ("dashed", "step") else XL_MARKER_STYLE.CIRCLE
            marker.size = 3 if style == "line" else 7
            marker.format.line.color.rgb = _colour(layer.color)
            marker.format.fill.solid()
            marker.format.fill.fore_color.rgb = _colour("#ffffff" if style == "rings" else layer.color)

    def table(self, heading: str, table: Table, lead: str) -> None:
        count = MAX_ROWS + len(lead) // -LINE_CHARACTERS
        for first in range(0, len(table.rows), count):
            rows = [table.headers, *table.rows[first : first + count]]
            shapes, top = self.slide(table.title or heading, table.footnote, "" if first else lead)
            box, columns = _box(top, min(top + 0.4 * len(rows), FOOT - 0.1)), len(table.headers)
            grid = shapes.add_table(len(rows), columns, *box).table
            for j, column in enumerate(grid.columns):
                column.width = box[2] * (2 if j == 0 else 1) // (columns + 1)
            for i, row in enumerate(rows):
                number = first + i - 1
                for j, text in enumerate(row):
                    cell = grid.cell(i, j)
                    is_bold = not i or number in table.strong
                    _fill(cell.text_frame, [text or " "], 12, INK if i else "#ffffff", is_bold)
                    cell.vertical_anchor = MSO_ANCHOR.MIDDLE
                    if j >= table.labels:
                        cell.text_frame.paragraphs[0].alignment = PP_ALIGN.RIGHT
                    shade = table.shades[number][j - table.labels] if i and j in table.shaded_columns else 0
                    cell.fill.solid()
                    tint = RGBColor(*(round(255 - 0.75 * shade * (255 - part)) for part in SHADE))
                    cell.fill.fore_color.rgb = tint if i else _colour(BLUE)

    def section(self, heading: str, section: Section) -> None:
        texts = [text for block in section.blocks for text in sentences(block)]
        visuals = [block for block in section.blocks if isinstance(block, Plot | Table)]
        lead = " ".join(texts)
        if not visuals or (len(lead) > MAX_LEAD and not section.place):
            self.words(heading, texts)
            lead = ""
        for block in visuals[:1] if section.place else visuals:
            self.plot(heading, block, lead) if isinstance(block, Plot) else self.table(heading, block, lead)
            lead = ""


def write_slides(report: Report, path: Path, mark: str = "") -> None:
    """Write each section's words, charts and tables, but for what is folded. A place gets one slide.

    `mark` stands on every slide.
    """
    deck = _Deck(" · ".join(filter(None, [report.title, mark])))
    deck.file.core_properties.title = _inert(report.title)[:255]
    deck.file.core_properties.last_modified_by = deck.file.core_properties.comments = ""
    deck.words(report.title, [report.headline, report.standfirst, *report.banners])
    for section in (*report.brief, *report.sections):
        deck.section(section.title or report.headline, section)
    deck.file.save(str(path))
