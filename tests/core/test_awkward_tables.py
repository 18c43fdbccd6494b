"""Rows that only look like furniture, damaged files, odd types and the limits."""

import csv
import gzip
import io
import zipfile
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from longcast._core.counts import read_counts
from longcast._core.errors import InputError
from longcast._core.options import CountsOptions, ParseOptions
from longcast._core.tables import Column, Rejects, Schema, TableReader, cells, read_table, reader, text
from longcast.options.run_file import read_run_file

SITE, DATE, COUNT = Column("site"), Column("date", "date"), Column("n", "number", blanks=True)
VISITS = Schema("visits", (SITE, DATE, COUNT))
SLOTS = Schema("slots", (SITE, Column("n", "number")))
ROWS = "site,date,n\nNorth,2022-01-01,5\nSouth,2022-02-01,7\n"
EXPECTED = [["North", pd.Timestamp("2022-01-01"), 5], ["South", pd.Timestamp("2022-02-01"), 7]]


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def write(content, name="table.csv"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return write


def rows_of(source, schema=VISITS):
    return read_table(source, schema).to_numpy().tolist()


@pytest.mark.parametrize(
    "content",
    [
        ROWS + "Total,,12\n",
        ROWS + ",Total,12\n",
        ROWS + "Total (all sites),,12\n",
        ROWS.replace("South", "North Total,,5\nSouth"),
        ROWS + "Source: the registry, March, 2022, provisional\n",
        ROWS + "Counts are provisional.",
        ROWS + "\nNotes\nFrom the registry\n",
        ROWS + ",see the notes above,\n",
        f"```\n{ROWS}```",
        "row,site,date,n\n1,North,2022-01-01,5\n2,South,2022-02-01,7\n3,Total,,12\n* provisional\n",
        ",site,date,n\n0,North,2022-01-01,5\n1,South,2022-02-01,7\n2,,Total,12\n",
        ROWS.replace("North", "North\0").replace("South", "\ufeffSouth"),
        ROWS.replace("North", '"North" '),
    ],
)
def test_furniture_is_skipped_wherever_its_label_stands(save, content):
    assert rows_of(save(content)) == EXPECTED


@pytest.mark.parametrize("name", ["Sum", "Total", "Overall", "Isle of Wight", "(unknown)", "NA", "007"])
def test_a_row_with_a_date_is_data_whatever_its_name(save, name):
    assert [row[0] for row in rows_of(save(f"{ROWS}{name},2022-03-01,\n"))] == ["North", "South", name]


def test_a_long_name_with_a_blank_beside_it_is_no_footnote(save):
    with pytest.raises(InputError, match="row 3, column 'n': the cell is blank"):
        read_table(save("site,n\nNorth,5\nIsle of Wight,\nSouth,7\n"), SLOTS)


def test_a_total_is_skipped_when_only_names_are_read_and_is_noted_once(save, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 10)
    table = TableReader(save("site,n\n" + "North,5\nTotal,5\n" * 6), Schema("sites", (SITE,)))
    assert set(table.read()["site"]) == {"North"}
    assert table.notes == ["table.csv: skipped row 3, 5, 7, 9 and 2 more as a total."]


def test_counts_leave_out_every_total_among_their_locations(save):
    places = {"North": 5, "South": 70, "Subtotal": 75, "Grand Total": 75}
    rows = "".join(f"{name},2022-01-01,{count}\n" for name, count in places.items())
    archive = read_counts([save("location,date,long_covid\n" + rows)], CountsOptions())
    assert archive.locations == ("North", "South")


def test_a_title_with_an_expected_name_does_not_outrank_the_header(save):
    path = save("Site,North,Exported by,Ann\n\nclinic,n\nNorth,5\n")
    assert TableReader(path, SLOTS).headers == ["clinic", "n"]


def test_dates_that_a_spreadsheet_swapped_are_swapped_back():
    days = pd.date_range("2022-01-03", periods=40, freq="5D")
    cells = [f"{day:%Y-%d-%m}" if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days]
    table = TableReader(pd.DataFrame({"date": cells}), Schema("t", (DATE,)))
    assert table.read()["date"].tolist() == days.tolist()
    assert "swapped back" in table.notes[0]


def test_a_stray_quote_between_tabs_is_text(save):
    names = ['"edoxaban', 'casters 5" or greater', "plain", '"open']
    content = "site\tn\n" + "".join(f"{name}\t1\n" for name in names)
    assert [row[0] for row in rows_of(save(content, "t.tsv"), SLOTS)] == names


def test_an_accent_is_one_name_however_it_is_stored(save):
    assert rows_of(save("site,n\nMalmo\u0308\xa0V,1\n"), SLOTS) == [["Malmö V", 1]]


@pytest.mark.parametrize(("name", "rows", "encoding"), [("≤5", 1, "utf-8"), ("ÅÄÖ", 30, "cp1252")])
def test_unusual_letters_do_not_sway_the_encoding(save, name, rows, encoding):
    content = "date,site,n\n" + "".join(f"2022-01-01,{name},{37 * row}\n" for row in range(rows))
    assert set(read_table(save(content.encode(encoding)), VISITS)["site"]) == {name}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_run_file_reads_alike_from_any_editor(save, encoding, line_end):
    path = save(f'# Monthly{line_end}only = ["Malmö"]{line_end}'.encode(encoding), "run.toml")
    assert read_run_file(path) == {"only": ["Malmö"]}


def test_a_run_file_with_an_endless_key_is_refused(save):
    with pytest.raises(InputError, match="over 100 parts"):
        read_run_file(save("a." * 1000 + "a = 1", "run.toml"))


def test_a_serial_number_keeps_its_time_of_day(save):
    times = rows_of(save("time\n44575.520833\n44576\n"), Schema("t", (Column("time", "time"),)))
    assert pd.to_datetime([row[0] for row in times]).tolist() == [
        datetime(2022, 1, 14, 12, 30),
        datetime(2022, 1, 15),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("West,2022-03", "row 4: the file stops partway"),
        ('"Isle of Wight,2022-03-01,1\n"West,2022-03-01,2\n', "row 4: a quote"),
        ('West,2022-03-01,"1\nEast,2022-03-01,"2\n', "row 4: a quote"),
        ("Isle of Wight, the south coast;2022-03-01;1\n", "row 4, column 'date'"),
        ('"Isle of Wight,2022-03-01,1"\n', "row 4, column 'date'"),
        ("West,9999-12-31,1\n", "row 4, column 'date': '9999-12-31' is not a date from 1880"),
    ],
)
def test_a_damaged_row_is_named(save, rows, message):
    with pytest.raises(InputError, match=message):
        read_table(save(ROWS + rows), VISITS)


def test_rejects_take_rows_that_cannot_be_split_and_keep_their_neighbours(save):
    rejects = Rejects()
    content = ROWS.replace("South", 'a,"b\nc,2022-01-01,1,234\n{"x":1,"y":{"z":2},"w":3,"v":4}\nSouth') + "We"
    frame = TableReader(save(content), VISITS).read(rejects=rejects)
    assert (frame.to_numpy().tolist(), frame.index.tolist()) == (EXPECTED, [2, 6])
    assert rejects.rows == {"cells that don't fit the header": [3, 4, 5, 7]}


def workbook(path, fill):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["site", "date", "n"])
        sheet.write_row(1, 0, ["North", "2022-01-01", 5])
        fill(book, sheet)
    return path


def test_a_merged_name_fills_its_rows_and_a_merged_number_does_not(tmp_path):
    def fill(_, sheet):
        sheet.merge_range("A2:A3", "North")
        sheet.merge_range("C2:C3", 5)
        sheet.write("B3", "2022-02-01")

    frame = read_table(workbook(tmp_path / "t.xlsx", fill), VISITS)
    assert (frame["site"].tolist(), frame["n"].sum()) == (["North", "North"], 5)


@pytest.mark.parametrize(
    ("fill", "message"),
    [
        (lambda _, sheet: sheet.write("XFD1048576", "x"), "row 1,048,576 and column 16,384"),
        (lambda _, sheet: sheet.write_formula("C2", "=1/0", None, "#DIV/0!"), "'#DIV/0!' is not a number"),
        (lambda book, _: book.add_worksheet().write_row(0, 0, ["site", "date", "n", "by"]), "could each be"),
    ],
)
def test_a_workbooks_fault_is_named(tmp_path, fill, message):
    with pytest.raises(InputError, match=message):
        read_table(workbook(tmp_path / "t.xlsx", fill), VISITS)


def test_a_far_cell_that_is_only_formatted_does_no_harm(tmp_path):
    def fill(book, sheet):
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))

    assert rows_of(workbook(tmp_path / "t.xlsx", fill)) == EXPECTED[:1]


def open_document(path, gap):
    def row(*words):
        inner = (
            f'<table:table-cell office:value-type="string"><text:p>{word}</text:p></table:table-cell>'
            for word in words
        )
        return f"<table:table-row>{''.join(inner)}</table:table-row>"

    empty = f'<table:table-row table:number-rows-repeated="{gap}"><table:table-cell/></table:table-row>'
    body = row("site", "n", *"x" * 30) + empty + row("North", "5")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')
    return path


def test_open_document_sheets_are_read_within_the_same_limit(tmp_path):
    assert rows_of(open_document(tmp_path / "t.ods", 2), SLOTS) == [["North", 5]]
    with pytest.raises(InputError, match="row 1,000,002 and column 32"):
        read_table(open_document(tmp_path / "t.ods", 1_000_000), SLOTS)


def parquet(path, **changes):
    pq.write_table(pa.table({"site": ["North"], "date": [date(2022, 1, 1)], "n": [5], **changes}), path)
    return path


@pytest.mark.parametrize(
    "changes",
    [
        {"site": pa.array([b"North"]), "n": [Decimal("5.0")]},
        {"site": pa.array([" North"]).dictionary_encode(), "n": pa.array([5], pa.uint8())},
        {"date": [20220101], "tags": [[1, 2]]},
        {"date": pa.array([datetime(2022, 1, 1, 23)], pa.timestamp("ns")), "more": [{"a": 1}]},
    ],
)
def test_parquets_odd_types_are_read(tmp_path, changes):
    frame = read_table(parquet(tmp_path / "t.parquet", **changes), Schema("t", VISITS.columns, others=True))
    assert frame.drop_duplicates().iloc[:, :3].to_numpy().tolist() == EXPECTED[:1]


@pytest.mark.parametrize(
    "changes",
    [{"site": [["North"]]}, {"n": [{"a": 5}]}, {"date": [time(12)]}, {"date": [date(9999, 12, 31)]}],
)
def test_parquets_unfit_types_are_refused_by_column(tmp_path, changes):
    with pytest.raises(InputError, match=f"column '{next(iter(changes))}'"):
        read_table(parquet(tmp_path / "t.parquet", **changes), VISITS)


def test_damaged_text_in_parquet_is_refused(tmp_path):
    with pytest.raises(InputError, match="can't be read"):
        read_table(parquet(tmp_path / "t.parquet", site=pa.array([b"N\xff"]).view(pa.string())), VISITS)


def test_a_stored_period_is_not_taken_for_a_serial_number(tmp_path):
    pd.DataFrame({"site": ["North"], "date": [pd.Period("2022-01-01")], "n": 5}).to_parquet(tmp_path / "t.pq")
    assert rows_of(tmp_path / "t.pq") == EXPECTED[:1]


def test_a_parquet_part_without_a_column_is_named(tmp_path):
    (folder := tmp_path / "t.parquet").mkdir()
    pq.write_table(pq.read_table(parquet(folder / "1.parquet")).drop_columns("n"), folder / "2.parquet")
    with pytest.raises(InputError, match=r"2\.parquet needs exactly one column named n"):
        read_table(folder, VISITS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv.gz", gzip.compress(ROWS.encode() + b"\n" * 3_000_000), "400 times its size"),
        ("t.csv.gz", gzip.compress(ROWS.encode())[:-12], "can't be read"),
        ("t.csv", "x" * (1 << 20), "a line of over a million"),
        ("t.csv", "site,date,n" + ",x" * 5000, "over 5,000 columns"),
        ("t.csv", "site,date,n" + ",x" * 4000 + "\n" * 10_000, "far shorter than the header"),
        ("t.csv", ROWS + "West,2022-01-01,1\n", "over 2 rows"),
    ],
    ids=["bomb", "cut", "line", "columns", "empty", "rows"],
)
def test_past_a_limit_the_table_is_refused(save, monkeypatch, name, content, message):
    monkeypatch.setattr(cells, "ALWAYS_UNPACKED_BYTES", 1 << 20)
    monkeypatch.setattr(reader, "MAX_ROWS", 2)
    with pytest.raises(InputError, match=message):
        read_table(save(content, name), VISITS)


NAMES = st.text('ab0é ,;"\n', min_size=1, max_size=6).map(str.strip).filter(bool)
RECORDS = st.tuples(NAMES, st.dates(date(1900, 1, 1), date(2100, 1, 1)), st.integers(-(10**8), 10**8))


@given(
    records=st.lists(RECORDS, min_size=1, max_size=8),
    separator=st.sampled_from(text.SEPARATORS),
    decimal=st.sampled_from(["point", "comma"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    chunk=st.integers(20, 200),
)
def test_whatever_the_csv_module_writes_is_read_back(save, records, separator, decimal, quoting, chunk):
    marks, written = str.maketrans(",.", ",." if decimal == "point" else ".,"), io.StringIO()
    spelt = [(name, day, f"{cents / 100:,.2f}".translate(marks)) for name, day, cents in records]
    csv.writer(written, delimiter=separator, quoting=quoting).writerows([("site", "date", "n"), *spelt])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "CHUNK_CHARACTERS", chunk)
        found = rows_of(save(written.getvalue()))
    assert found == [[name, pd.Timestamp(day), cents / 100] for name, day, cents in records]


@given(st.lists(st.sampled_from([*',,"\n\n; \0*5.', "Total", "North", "2022-01-01", "3/4/22", "1.234"])))
def test_any_jumble_is_read_or_refused_and_spares_the_rows_above(save, pieces):
    table = TableReader(save(ROWS + "".join(pieces)), VISITS, ParseOptions(date_order="dmy", decimal="point"))
    with suppress(InputError):
        table.read()
    assert table.read(rejects=Rejects()).to_numpy().tolist()[:2] == EXPECTED
