import gzip
from datetime import date

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from longcast._core.errors import InputError
from longcast._core.options import ParseOptions
from longcast._core.tables import Column, Rejects, Schema, TableReader, read_table
from longcast._core.tables.dates import parse_date
from longcast._core.tables.numbers import parse_number
from longcast.output.folder import write_csv

SCHEMA = Schema(
    "visits", (Column("date", "date"), Column("site"), Column("long_covid", "count", blanks=True))
)
CLEAN = "date,site,long_covid\n2022-01-14,007,1234.5\n2022-02-03,NA,\n2022-03-01,Malmö,7\n"
EXPECTED = {
    "date": pd.to_datetime(["2022-01-14", "2022-02-03", "2022-03-01"]).tolist(),
    "site": ["007", "NA", "Malmö"],
    "long_covid": [1234.5, -1, 7],
}


def saved(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def content(frame):
    return frame[list(EXPECTED)].fillna({"long_covid": -1}).to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("date,site,long_covid", "DATE, Site ,Long COVID"),
        "Clinic report, March\nDate:,2022-04-01\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN + "Total,,1241.5\n\nSource: the registry\n* provisional\n",
        CLEAN.replace("2022-01-14", "14/01/2022").replace("2022-02-03", "03/02/2022"),
        CLEAN.replace("2022-01-14", "1/14/22").replace("2022-02-03", "2/3/22 12:00 AM"),
        CLEAN.replace("2022-01-14", "44575")
        .replace("2022-02-03", "3 Feb 2022")
        .replace("2022-03-01", "Mar-22"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    assert content(read_table(saved(tmp_path, text), SCHEMA)) == EXPECTED


def test_every_format_reads_alike(tmp_path):
    frame = read_table(saved(tmp_path, CLEAN), SCHEMA)[list(EXPECTED)]
    frame.to_parquet(tmp_path / "t.parquet")
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("About").write_row(0, 0, ["Read me first"])
        sheet = book.add_worksheet("Data")
        for at, row in enumerate([list(frame), *frame.fillna("").to_numpy().tolist()]):
            sheet.write_row(at + 2, 1, row)
    zipped = saved(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz")
    for source in (frame, frame.set_index("date"), tmp_path / "t.parquet", tmp_path / "t.xlsx", zipped):
        assert content(read_table(source, SCHEMA)) == EXPECTED


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("03/04/2022,a,1\n04/04/2022,a,2", "'03/04/2022' are ambiguous.*--date-order"),
        ("2022-01-01,a,1.234\n2022-02-01,a,987", "'1.234' are ambiguous.*--decimal"),
        ("14/09/2018,a,1\n15/09/2018,a,1\n09/16/2018,a,1", "row 4, column 'date'"),
        ("2022-01-01,a,1\n\n2022-02-30,a,1", "row 4, column 'date': '2022-02-30'"),
        ("2021-W53,a,1", "'2021-W53' is not a date"),
        ("2022-01-01,a,inf", "'inf' is not a number"),
        ("2022-01-01,a,1,234", "row 2: 4 cells under 3 headers"),
        ('2022-01-01,a,"1\n2022-02-01,a,2', "row 2: a quote"),
        ("", "no rows"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, f"date,site,long_covid\n{rows}\n"), SCHEMA)


def test_a_declared_spelling_settles_ambiguity(tmp_path):
    path = saved(tmp_path, "date;site;long_covid\n03/09/2018;a;1.234\n")
    row = read_table(path, SCHEMA, ParseOptions(date_order="dmy", decimal="comma")).iloc[0]
    assert (row["date"], row["long_covid"]) == (pd.Timestamp("2018-09-03"), 1234)


def test_a_late_row_settles_the_order_of_early_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("longcast._core.tables.text.CHUNK_CHARACTERS", 40)
    path = saved(tmp_path, "date,site,long_covid\n" + '03/09/2018,"a\nb",1\n' * 20 + "14/09/2018,a,1\n")
    frame = read_table(path, SCHEMA)
    assert set(frame["date"].dt.month) == {9}
    assert frame.index.tolist() == list(range(2, 23))


def test_a_raw_column_is_left_for_the_caller_to_check(tmp_path):
    schema = Schema("t", (Column("site"), Column("date", "raw")))
    frame = read_table(saved(tmp_path, "site,date\na, soon\nb,\n"), schema)
    assert frame["date"].tolist() == ["soon", None]


def test_rejected_rows_are_counted_with_their_numbers(tmp_path):
    rejects = Rejects()
    frame = TableReader(saved(tmp_path, CLEAN + "soon,a,1\n2022-04-01,,1\n"), SCHEMA).read(rejects=rejects)
    assert content(frame) == EXPECTED
    assert rejects.rows == {"blank or unreadable date": [5], "blank or unreadable site": [6]}


@pytest.mark.parametrize("text", ["2022-06-30 14:05", "6/30/2022 2:05:00 PM", "2022-06-30T14:05:00+02:00"])
def test_times_keep_the_wearers_clock(text):
    frame = read_table(pd.DataFrame({"time": [text]}), Schema("t", (Column("time", "time"),)))
    assert frame["time"].tolist() == [pd.Timestamp("2022-06-30 14:05")]


def test_utc_is_not_taken_for_local_time():
    with pytest.raises(InputError, match="local date and time"):
        read_table(pd.DataFrame({"time": ["2022-06-30T14:05:00Z"]}), Schema("t", (Column("time", "time"),)))


def test_formulas_are_written_as_text_and_read_back(tmp_path):
    names = ["=1+1", "@x", 'a,"b"', "-5"]
    write_csv(
        pd.DataFrame({"date": pd.Timestamp("2022-01-01"), "site": names, "long_covid": -1}),
        tmp_path / "t.csv",
    )
    assert pd.read_csv(tmp_path / "t.csv")["site"].tolist() == ["'=1+1", "'@x", 'a,"b"', "'-5"]
    assert read_table(tmp_path / "t.csv", SCHEMA)["site"].tolist() == names


@given(
    st.dates(date(1950, 1, 1), date(2026, 12, 31)),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d-%b-%y", "%A, %B %d, %Y", "%G-W%V-%u", "%d%b%Y"]
    ),
)
def test_any_day_survives_any_spelling(day, form):
    assert parse_date(day.strftime(form), "dmy") == day


@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_number_survives_any_grouping(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, "point" if marks[1] == "." else "comma") == cents / 100
