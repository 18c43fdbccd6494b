"""The Excel workbook: the report's words and tables as shown, its main chart, then each table in full."""

import html
import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from xlsxwriter.format import Format
from xlsxwriter.utility import xl_rowcol_to_cell
from xlsxwriter.worksheet import Worksheet

from longcast.reports.charts import BLUE, MUTED, RULE
from longcast.reports.page import Report, Table, sentences
from longcast.reports.plots import Line, Plot

MAX_ROWS = 50_000  # of one sheet; a longer table stays in its CSV file
MAX_SHOWN_ROWS = 500  # of a table on the first sheet; longer ones are folded in the report, and have a sheet
LABEL_WIDTH, FIGURE_WIDTH, REPORT_COLUMNS = 30, 19, 6
LINE_CHARACTERS, LINE_POINTS = 125, 15
_NUMBER = re.compile(r"(-?\d[\d,]*(?:\.(\d+))?)(%?)")
_UNWRITABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
)  # Excel spells these as _xHHHH_
_EXCEL_EPOCH = pd.Timestamp("1899-12-30")


class _Book:
    """Text goes in through `write_string` alone, so that no name becomes a formula, link or number."""

    def __init__(self, file: io.BytesIO) -> None:
        self.book = xlsxwriter.Workbook(file, {"in_memory": True})
        self.formats: dict[str, Format] = {}
        self.unwritten: dict[str, tuple[pd.DataFrame, list[Format]]] = {}  # by the sheet's file
        self.row = 0

    def style(self, **properties: object) -> Format:
        key = repr(properties)
        if key not in self.formats:
            self.formats[key] = self.book.add_format(properties)
        return self.formats[key]

    def header_style(self, align: str) -> Format:
        return self.style(bold=True, bottom=1, bg_color="#f3f6fa", align=align, text_wrap=True)

    def add_report(self, report: Report) -> None:
        sheet = self.book.add_worksheet("Report")
        sheet.hide_gridlines(2)
        sheet.fit_to_pages(1, 0)
        sheet.set_column(0, 0, LABEL_WIDTH)
        sheet.set_column(1, 2 * REPORT_COLUMNS, FIGURE_WIDTH)
        self.paragraph(sheet, report.title, bold=True, font_color=BLUE)
        self.paragraph(sheet, report.headline, bold=True)
        self.paragraph(sheet, report.standfirst)
        for banner in report.banners:
            self.paragraph(sheet, banner, bold=True, bg_color="#fdf3e7")
        titled = None
        for section, block in report.blocks():
            if section.place:
                continue
            if section is not titled and section.title:
                self.row += 1
                self.paragraph(sheet, section.title, bold=True, font_color=BLUE)
            titled = section
            for text in sentences(block):
                self.paragraph(sheet, text)
            if isinstance(block, Table) and len(block.rows) <= MAX_SHOWN_ROWS:
                self.shown_table(sheet, block)

    def paragraph(self, sheet: Worksheet, text: str, **properties: object) -> None:
        if text:
            style = self.style(text_wrap=True, valign="top", **properties)
            sheet.merge_range(self.row, 0, self.row, REPORT_COLUMNS - 1, "", style)
            sheet.write_string(self.row, 0, text, style)
            sheet.set_row(self.row, LINE_POINTS * (1 + len(text) // LINE_CHARACTERS))
            self.row += 1

    def shown_table(self, sheet: Worksheet, table: Table) -> None:
        self.row += 1
        self.paragraph(sheet, table.title, bold=True)
        for column, header in enumerate(table.headers):
            style = self.header_style("left" if column < table.labels else "right")
            sheet.write_string(self.row, column, header, style)
        for i, cells in enumerate(table.rows):
            self.row += 1
            for column, cell in enumerate(cells):
                self.cell(sheet, column, cell, is_label=column < table.labels, bold=i in table.strong)
        self.row += 1
        self.paragraph(sheet, table.footnote, font_color=MUTED)
        self.row += 1

    def cell(self, sheet: Worksheet, column: int, text: str, is_label: bool, bold: bool) -> None:
        """A figure becomes a number that looks as it does in the report."""
        if is_label or not (found := _NUMBER.fullmatch(text.replace("−", "-"))):
            sheet.write_string(
                self.row, column, text, self.style(bold=bold, align="left" if is_label else "right")
            )
            return
        digits, decimals, percent = found.groups("")
        style = self.style(
            bold=bold, num_format=f"#,##0{'.' if decimals else ''}{'0' * len(decimals)}{percent}"
        )
        sheet.write_number(self.row, column, float(digits.replace(",", "")) / (100 if percent else 1), style)

    def add_chart(self, plot: Plot) -> None:
        sheet, series = self.book.add_worksheet("Chart"), plot.series()
        sheet.set_column(0, len(series), 14)
        sheet.fit_to_pages(1, 1)
        sheet.freeze_panes(1, 0)
        for row, label in enumerate([plot.axis_header, *plot.labels]):
            sheet.write_string(row, 0, label, None if row else self.header_style("left"))
        chart, last = self.book.add_chart({"type": "line"}), len(plot.labels)
        for column, (name, layer, values) in enumerate(series, start=1):
            sheet.write_string(0, column, name, self.header_style("right"))
            sheet.write_column(
                1, column, values, self.style(num_format=_look(pd.Series(values, dtype=float)))
            )
            style = layer.style if isinstance(layer, Line) else "dashed"
            marker = {"type": "circle", "size": 3, "fill": {"color": layer.color}, "border": {"none": True}}
            line = {"color": layer.color, "width": 2} if style == "line" else {"none": True}
            if style in ("dashed", "step"):
                line, marker = {"color": layer.color, "width": 1, "dash_type": "dash"}, {"type": "none"}
            cells = {"categories": ["Chart", 1, 0, last, 0], "values": ["Chart", 1, column, last, column]}
            chart.add_series({"name": ["Chart", 0, column], **cells, "line": line, "marker": marker})
        chart.set_y_axis({"min": 0, "major_gridlines": {"visible": True, "line": {"color": RULE}}})
        chart.set_legend({"position": "top"})
        chart.set_size({"width": 900, "height": 420})
        sheet.write_string(0, len(series) + 2, plot.caption, self.style(font_color=MUTED))
        sheet.insert_chart(1, len(series) + 2, chart)

    def add_table(self, name: str, file_name: str, table: pd.DataFrame) -> None:
        sheet = self.book.add_worksheet(name)
        if len(table) > MAX_ROWS:
            sheet.write_string(
                0, 0, f"This table has {len(table):,} rows, too many for a sheet. See {file_name}."
            )
            return
        styles = [self.style(num_format=_look(values)) for _, values in table.items()]
        for column, (header, values) in enumerate(table.items()):
            texts = values.dropna().unique() if _is_text(values) else ()
            width = min(60, max([11, len(header) + 3, *(len(str(text)) + 1 for text in texts)]))
            sheet.set_column(column, column, width, styles[column])
            sheet.write_string(0, column, header, self.header_style("left"))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
        self.unwritten[f"xl/worksheets/sheet{len(self.book.worksheets())}.xml"] = table, styles


def _is_text(values: pd.Series) -> bool:
    return values.dtype.kind not in "iufMb"


def _look(values: pd.Series) -> str:
    """Choose a column's number format."""
    if values.dtype.kind not in "iuf":
        return {"M": "yyyy-mm-dd", "b": "General"}.get(values.dtype.kind, "@")
    if str(values.name).startswith("chance"):
        return "0%"
    return "#,##0" if not (values % 1).any() else "#,##0.0" if values.abs().max() >= 10 else "0.000"


def _cells(values: pd.Series, style: Format) -> pa.Array:
    """Return a column as the XML of its cells."""
    if _is_text(values):
        codes, texts = pd.factorize(values)
        escaped = (html.escape(_UNWRITABLE.sub(lambda m: f"_x{ord(m[0]):04X}_", str(text))) for text in texts)
        cells = pa.array(
            [f'<c t="inlineStr"><is><t xml:space="preserve">{t}</t></is></c>' for t in escaped], pa.string()
        )
        return cells.take(pa.array(codes, mask=codes < 0)).fill_null("<c/>")
    numbers = (
        ((values - _EXCEL_EPOCH).dt.days if values.dtype.kind == "M" else values).astype(float).to_numpy()
    )
    opening = '<c t="b"><v>' if values.dtype.kind == "b" else f'<c s="{style.xf_index}"><v>'
    digits = pa.array(numbers, mask=~np.isfinite(numbers)).cast(pa.string())
    return pc.binary_join_element_wise(opening, digits, "</v></c>", "").fill_null("<c/>")


def _with_rows(sheet: str, table: pd.DataFrame, styles: Sequence[Format]) -> str:
    """Put a table's rows under its header. XlsxWriter takes a call for each cell, which is too slow."""
    columns = (_cells(values, style) for (_, values), style in zip(table.items(), styles, strict=True))
    rows = pc.binary_join_element_wise("<row>", *columns, "</row>", "").to_pylist()
    extent = f'<dimension ref="A1:{xl_rowcol_to_cell(len(table), table.shape[1] - 1)}"/>'
    return re.sub("<dimension .*?/>", extent, sheet).replace("</sheetData>", "".join([*rows, "</sheetData>"]))


def write_workbook(report: Report, plot: Plot | None, tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """`tables` are by their CSV file's name: forecast_capacity gets the sheet Capacity."""
    file = io.BytesIO()
    book = _Book(file)
    book.add_report(report)
    if plot:
        book.add_chart(plot)
    for stem, table in tables.items():
        name = stem.removeprefix("forecast_").replace("_", " ").capitalize()
        book.add_table(name, f"{stem}.csv", table)
    book.book.close()
    with (
        zipfile.ZipFile(file) as made,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as whole,
    ):
        for name in made.namelist():
            rest = book.unwritten.get(name)
            whole.writestr(name, _with_rows(made.read(name).decode(), *rest) if rest else made.read(name))
