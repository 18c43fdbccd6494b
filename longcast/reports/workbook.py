"""The Excel workbook: the report's words and tables as shown, then each table in full."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import xlsxwriter
from xlsxwriter.worksheet import Worksheet

from longcast.reports.page import Block, Bullets, Facts, Report, Table

MAX_ROWS = 50_000  # of one sheet; a longer table takes longer to write than to forecast
LABEL_WIDTH, FIGURE_WIDTH, REPORT_COLUMNS = 30, 19, 6
LINE_CHARACTERS, LINE_POINTS = 125, 15
_NUMBER = re.compile(r"(-?\d[\d,]*(?:\.(\d+))?)(%?)")
_EXCEL_EPOCH = pd.Timestamp("1899-12-30")


class _Book:
    """Text goes in through `write_string` alone, so that no name becomes a formula, link or number."""

    def __init__(self, file: io.BytesIO) -> None:
        self.book = xlsxwriter.Workbook(file, {"in_memory": True})
        self.formats: dict[str, object] = {}
        self.row = 0

    def style(self, **properties: object) -> object:
        key = repr(properties)
        if key not in self.formats:
            self.formats[key] = self.book.add_format(properties)
        return self.formats[key]

    def header_style(self, align: str) -> object:
        return self.style(bold=True, bottom=1, bg_color="#f3f6fa", align=align, text_wrap=True)

    def add_report(self, report: Report) -> None:
        sheet = self.book.add_worksheet("Report")
        sheet.hide_gridlines(2)
        sheet.fit_to_pages(1, 0)
        sheet.set_column(0, 0, LABEL_WIDTH)
        sheet.set_column(1, 2 * REPORT_COLUMNS, FIGURE_WIDTH)
        self.paragraph(sheet, report.headline, bold=True)
        self.paragraph(sheet, report.standfirst)
        for banner in report.banners:
            self.paragraph(sheet, banner, bold=True, bg_color="#fdf3e7")
        titled = None
        for section, block in report.blocks():
            if section is not titled and section.title:
                self.row += 1
                self.paragraph(sheet, section.title, bold=True, font_color="#1f63a8")
            titled = section
            self.block(sheet, block)

    def paragraph(self, sheet: Worksheet, text: str, **properties: object) -> None:
        if text:
            style = self.style(text_wrap=True, valign="top", **properties)
            sheet.merge_range(self.row, 0, self.row, REPORT_COLUMNS - 1, "", style)
            sheet.write_string(self.row, 0, text, style)
            sheet.set_row(self.row, LINE_POINTS * (1 + len(text) // LINE_CHARACTERS))
            self.row += 1

    def block(self, sheet: Worksheet, block: Block) -> None:
        match block:
            case str():
                self.paragraph(sheet, block)
            case Bullets(items):
                for item in items:
                    self.paragraph(sheet, item)
            case Facts(facts):
                for fact in facts:
                    self.paragraph(sheet, f"{fact.value} {fact.meaning}")
            case Table():
                self.shown_table(sheet, block)

    def shown_table(self, sheet: Worksheet, table: Table) -> None:
        self.row += 1
        for column, header in enumerate(table.headers):
            style = self.header_style("left" if column < table.labels else "right")
            sheet.write_string(self.row, column, header, style)
        for i, cells in enumerate(table.rows):
            self.row += 1
            for column, cell in enumerate(cells):
                self.cell(sheet, column, cell, is_label=column < table.labels, bold=i in table.strong)
        self.row += 1
        self.paragraph(sheet, table.caption, font_color="#5b6876")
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

    def add_table(self, name: str, file_name: str, table: pd.DataFrame) -> None:
        sheet = self.book.add_worksheet(name)
        if len(table) > MAX_ROWS:
            sheet.write_string(
                0, 0, f"This table has {len(table):,} rows, too many for a sheet. See {file_name}."
            )
            return
        for column, (header, values) in enumerate(table.items()):
            is_text, known = values.dtype == object, values.dropna()
            width = min(
                60, max([len(header) + 3, *(len(str(text)) + 1 for text in known.unique() if is_text)])
            )
            look = "0%" if header.startswith("chance") else "#,##0" if known.dtype.kind == "i" else "#,##0.0"
            if values.dtype.kind == "M":
                known, look = (known - _EXCEL_EPOCH).dt.days, "yyyy-mm-dd"
            sheet.set_column(column, column, max(width, 11), self.style(num_format="@" if is_text else look))
            sheet.write_string(0, column, header, self.header_style("left"))
            write = sheet.write_string if is_text else sheet.write_number
            for row, value in zip(
                values.notna().to_numpy().nonzero()[0].tolist(), known.tolist(), strict=True
            ):
                write(row + 1, column, value)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), table.shape[1] - 1)


def write_workbook(report: Report, tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """`tables` are by their file's name: forecast_capacity.csv gets the sheet Capacity."""
    file = io.BytesIO()
    book = _Book(file)
    book.add_report(report)
    for file_name, table in tables.items():
        book.add_table(Path(file_name).stem.rpartition("_")[2].capitalize(), file_name, table)
    book.book.close()
    path.write_bytes(file.getvalue())
