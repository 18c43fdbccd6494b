import re
import zipfile

import numpy as np
import pandas as pd
import pptx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from longcast.pipeline.recorded import Recorded
from longcast.reports.page import Report, values_table
from longcast.reports.workbook import write_workbook


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    cells = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names
    }
    return {
        name: pd.DataFrame([[np.nan if cell == "" else cell for cell in row] for row in rows], columns=header)
        for name, (header, *rows) in cells.items()
    }


def test_a_sheet_reads_back_as_its_table(tmp_path):
    table = pd.DataFrame(
        {
            "name": ["=1+1", "a<b&c ", None, "_x0041_", "tab\x07"],
            "day": pd.to_datetime(["2027-01-31", None, "2020-02-29", "2027-03-01", "2027-03-02"]),
            "value": [1.5, np.nan, 1e-7, 123456789.125, -3],
            "flag": [True, False, True, True, False],
        }
    )
    write_workbook(Report("Title", "Headline", []), None, {"forecast_things": table}, tmp_path / "book.xlsx")
    read = sheets(tmp_path / "book.xlsx")["Things"].astype({"day": "datetime64[ns]"})
    pd.testing.assert_frame_equal(read.fillna({"name": ""}), table.fillna({"name": ""}), check_dtype=False)


def test_the_workbook_has_the_actuals_and_a_chart(board):
    book = sheets(board.out / "forecast.xlsx")
    by_month = board.counts.groupby("date")["long_covid"].sum().tolist()
    assert book["Chart"]["Recorded"].dropna().tolist() == by_month
    assert book["Tidy"].groupby("date")["actual"].sum().tolist()[:30] == by_month
    assert "xl/charts/chart1.xml" in zipfile.ZipFile(board.out / "forecast.xlsx").namelist()


def test_the_summary_is_the_brief_as_text(board):
    text = " ".join((board.out / "summary.txt").read_text(encoding="utf-8").split())
    assert all(
        words in text for words in (board.headline, *(section.title for section in board.report.brief))
    )
    assert re.search(r"- Clinic 15\. Slots short: 8,\d+; From: Jan 2023", text)


def test_slides_figures_and_paths_hold_the_forecast(clinics, forecast, tmp_path):
    counts = clinics({"=A": 100, "B": 300}, 8).assign(covid_cases=range(900, 916))
    result = forecast(counts, slides=True, figures=True, paths=True, out=tmp_path)
    deck = pptx.Presentation(tmp_path / "forecast.pptx")
    first = next(shape.chart for slide in deck.slides for shape in slide.shapes if shape.has_chart)
    series = {one.name: one.values for one in first.plots[0].series}
    assert list(series["Recorded"][:8]) == counts.groupby("date")["long_covid"].sum().tolist()
    assert list(series["Expected"][8:]) == result.paths().median().tolist()
    assert first.part.chart_workbook.xlsx_part is not None
    assert (tmp_path / "figures" / "forecast_01_new_diagnoses_per_month.png").read_bytes()[:4] == b"\x89PNG"
    paths = pd.read_parquet(tmp_path / "paths.parquet").query("location == 'B'")
    assert (
        paths.pivot(index="output_type_id", columns="horizon", values="value").to_numpy() == result.paths("B")
    ).all(axis=None)


def test_any_model_and_region_can_be_plotted(clinics, forecast):
    hierarchy = pd.DataFrame({"location": ["A", "B", "C"], "region": ["North", "North", "South"]})
    result = forecast(clinics({"A": 100, "B": 300, "C": 50}), model=["default", "flat"], hierarchy=hierarchy)
    lines = {line.get_label(): line.get_ydata() for line in result.plot("North", "flat").axes[0].lines}
    assert lines["Expected"][-6:] == pytest.approx(result.paths("North", "flat").median().to_numpy())


def test_no_shared_file_changes_with_a_small_count_from_records(clinics, forecast, tmp_path):
    """The two inputs differ in one count, which is too old to move the forecast."""
    seen = []
    for count in (2, 7):
        counts = clinics({"A": 100, "B": 20}, 16).assign(from_records=1)
        counts.loc[16, "long_covid"] = count
        result = forecast(counts, has_noise=False, slides=True, out=tmp_path / str(count))
        own = next(section for section in result.report.sections if section.place == "B")
        assert values_table(own.blocks[1]).rows[0][:3] == ("Sep 2021", "", "<11")
        deck = pptx.Presentation(result.out / "forecast.pptx")
        charts = [shape.chart for slide in deck.slides for shape in slide.shapes if shape.has_chart]
        book = sheets(result.out / "forecast.xlsx")
        seen.append(
            [
                result.report.html(),
                [series.values for chart in charts for series in chart.plots[0].series],
                *(book[name].to_csv() for name in book),
                *((result.out / name).read_bytes() for name in ("forecast_tidy.csv", "forecast_periods.csv")),
            ]
        )
    assert seen[0] == seen[1]


@given(st.lists(st.lists(st.integers(0, 25), min_size=3, max_size=3), min_size=2, max_size=5))
def test_masked_sums_hold_the_truth_and_pin_no_small_count(rows):
    counts = pd.DataFrame(
        rows, pd.period_range("2022-01", periods=len(rows), freq="M"), list("ABC"), dtype=float
    )
    record = Recorded.from_frames(counts, counts, counts, mask=True)
    is_small = counts.isin(range(1, 11))
    assert (record.exact.isna() == is_small).all(axis=None)
    for (_, lower, upper), truth, has_small in (
        (record.by_period(list("ABC")), counts.sum(axis=1), is_small.any(axis=1)),
        (record.totals(counts.index), counts.sum(), is_small.any()),
    ):
        assert ((lower <= truth) & (truth <= upper)).all()
        assert (upper - lower == 9 * has_small).all()
