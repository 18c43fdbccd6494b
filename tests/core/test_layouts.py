"""One set of counts, saved in each way that planners and agencies save theirs."""

import numpy as np
import pandas as pd
import pytest

from longcast._core.counts import read_counts
from longcast._core.counts.proposal import propose_options
from longcast._core.errors import InputError
from longcast._core.options import CountsOptions

MONTHS = pd.date_range("2023-04-01", periods=24, freq="MS", name="date")
RANDOM = np.random.default_rng(3)
WIDE = pd.DataFrame(
    RANDOM.poisson([70, 25, 40], (24, 3)), MONTHS, pd.Index(["Elm", "Oak", "Yew"], name="Clinic")
)
LONG = WIDE.unstack().rename("long_covid").reset_index()
DAY = LONG["date"].dt
FISCAL_YEAR, PERIOD = DAY.year + (DAY.month >= 4), (DAY.month - 4) % 12 + 1
UNDATED = LONG.drop(columns="date")
APRIL = {"fiscal_year_start": "April"}


@pytest.fixture
def read(tmp_path):
    """Save each table as a CSV file, or a dict of them as a workbook, and read them."""

    def save(name, table):
        if isinstance(table, dict):
            with pd.ExcelWriter(path := tmp_path / f"{name}.xlsx", engine="xlsxwriter") as book:
                for sheet, rows in table.items():
                    rows.to_excel(book, sheet_name=sheet, index=False)
        else:
            (path := tmp_path / f"{name}.csv").write_text(
                table if isinstance(table, str) else table.to_csv(index=False)
            )
        return path

    def run(tables, **options):
        tables = tables if isinstance(tables, list) else [("counts", tables)]
        run.paths = [save(*table) for table in tables]
        return read_counts(run.paths, CountsOptions(**options))

    return run


def across(label):
    return WIDE.T.rename(columns=label).reset_index()


def pivoted(rows, *columns):
    return rows.assign(
        **{name: rows[name].astype(object).mask(rows[name].eq(rows[name].shift())) for name in columns}
    )


def by_payer(**groups):
    part = LONG["long_covid"] // 3
    parts = {"Medicaid": part, "Commercial": LONG["long_covid"] - part, **groups}
    return pd.concat(LONG.assign(payer=name, long_covid=values) for name, values in parts.items())


def by_measure():
    measures = {"long_covid": LONG["long_covid"], "deaths": 7, "test positivity": 0.25}
    return pd.concat(
        LONG.drop(columns="long_covid").assign(indicator=name, value=values)
        for name, values in measures.items()
    )


def with_subtotals():
    blocks = (
        f"{pivoted(rows, 'Clinic').to_csv(index=False, header=False)}{name} Total,,{rows['long_covid'].sum()}\n"
        for name, rows in LONG.groupby("Clinic")
    )
    return "Clinic,Month,long_covid\n" + "".join(blocks) + "Grand Total,,3000\n"


def with_regions():
    rows = across(lambda day: f"{day:%b %Y}").set_index("Clinic")
    lines = {
        ("North", "Elm"): ["Elm"],
        ("", "Oak"): ["Oak"],
        ("North Total", ""): ["Elm", "Oak"],
        ("South", "Yew"): ["Yew"],
    }
    return pd.DataFrame({key: rows.loc[names].sum() for key, names in lines.items()}).T.reset_index(
        names=["Region", "Clinic"]
    )


def two_header_rows():
    years = ",".join(str(day.year) if day.month == 1 or day == MONTHS[0] else "" for day in MONTHS)
    return f"New diagnoses\n,{years}\n" + across(lambda day: f"{day:%b}").to_csv(index=False)


def years_down():
    rows = LONG.assign(FY=[f"{year - 1}/{year % 100}" for year in FISCAL_YEAR], month=DAY.strftime("%b"))
    return rows.pivot_table("long_covid", ["Clinic", "FY"], "month", "sum", sort=False).reset_index()


LAYOUTS = {
    "a column of clinics": (LONG, {}),
    "months across": (across(lambda day: f"{day:%b-%y}").assign(Total=WIDE.sum().to_numpy()), {}),
    "dates across, under a title": (
        "Clinic report\n\n" + across(lambda day: f"{day:%d/%m/%Y}").to_csv(index=False),
        {},
    ),
    "dates across a sheet": ({"Sheet1": across(lambda day: day)}, {}),
    "a blank corner": (across(lambda day: f"{day:%Y-%m}").rename(columns={"Clinic": ""}), {}),
    "years above months": (two_header_rows(), {}),
    "fiscal years down, months across": (years_down(), APRIL),
    "fiscal periods across": (
        across(lambda day: f"FY{(day.year + (day.month > 3)) % 100} P{(day.month - 4) % 12 + 1}"),
        APRIL,
    ),
    "a column per clinic, and their sum": (WIDE.assign(Network=WIDE.sum(axis=1)).reset_index(), {}),
    "a column per clinic": (WIDE.reset_index(), {"column_per_location": True}),
    "year and month names": (
        UNDATED.assign(Year=DAY.year, Month=DAY.month_name(), Exported="2025-04-09"),
        {},
    ),
    "year and month numbers": (UNDATED.assign(Year=DAY.year, Month=DAY.month), APRIL),
    "year, month and day": (UNDATED.assign(year=DAY.year, month=DAY.month, day=1), {}),
    "fiscal year and period": (UNDATED.assign(**{"Fiscal Year": FISCAL_YEAR, "Period": PERIOD}), APRIL),
    "fiscal year and month name": (UNDATED.assign(FY=FISCAL_YEAR, Month=DAY.strftime("%b")), APRIL),
    "fiscal year and calendar month": (UNDATED.assign(FY=FISCAL_YEAR, Month=DAY.month), APRIL),
    "fiscal digits": (UNDATED.assign(period=FISCAL_YEAR * 100 + PERIOD), APRIL),
    "calendar months beside a fiscal year": (UNDATED.assign(period=DAY.strftime("%Y-%m")), APRIL),
    "day-first months": (LONG.assign(date=DAY.strftime("%d/%m/%Y")), {}),
    "month-first months": (LONG.assign(date=DAY.strftime("%m/%d/%Y")), {}),
    "moved to UTC": (LONG.assign(date=DAY.tz_localize("Europe/London").dt.tz_convert("UTC")), {}),
    "a pivot's blank clinics": (with_subtotals(), {}),
    "a pivot's blank dates": (pivoted(LONG.sort_values("date"), "date"), {}),
    "a pivot's blank years": (
        pivoted(UNDATED.assign(Year=DAY.year, Month=DAY.strftime("%b")), "Clinic", "Year"),
        {},
    ),
    "a pivot by region and clinic": (
        pivoted(LONG.assign(Region="North")[["Region", *LONG]], "Region", "Clinic").rename(
            columns={"long_covid": "Sum of long_covid"}
        ),
        {},
    ),
    "a pivot with subtotals, months across": (with_regions(), {}),
    "a column per clinic, and cases": (
        WIDE.assign(covid_cases=WIDE["Elm"] * 9).reset_index(),
        {"column_per_location": True},
    ),
    "payers": (by_payer(), {"sum": True}),
    "payers and their total": (by_payer(Everyone=LONG["long_covid"]), {"sum": True}),
    "a filter": (by_payer(All=LONG["long_covid"], Other="unreadable"), {"where": ("Payer=all",)}),
    "measures in a column": (by_measure(), {}),
    "measures down, months across": (
        by_measure().pivot(index=["Clinic", "indicator"], columns="date", values="value").reset_index(),
        {},
    ),
    "a sheet per year": (
        {"Notes": pd.DataFrame({"About": ["Counts by clinic"]})}
        | {str(year): rows for year, rows in LONG.groupby(DAY.year)},
        {},
    ),
    "a sheet per year, with bare months": (
        {
            str(year): rows.T.rename(columns=lambda day: f"{day:%b}").reset_index()
            for year, rows in WIDE.groupby(MONTHS.year)
        },
        {},
    ),
    "a sheet per clinic": (
        {name: rows.drop(columns="Clinic") for name, rows in LONG.groupby("Clinic")},
        {"location": "sheet"},
    ),
    "a sheet per year, day first": (
        {str(year): rows for year, rows in LONG.assign(date=DAY.strftime("%d/%m/%Y")).groupby(DAY.year)},
        {},
    ),
    "one sheet of two": ({"Old": LONG.assign(long_covid=5), "New": LONG}, {"sheet": ("new",)}),
    "files that overlap": ([("a", LONG[DAY.year < 2025]), ("b", LONG[DAY.year > 2023])], {}),
    "a file per year, by payer": (
        [(str(year), rows) for year, rows in by_payer().groupby(lambda i: DAY.year[i])],
        {"sum": True},
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_counts(read, name):
    tables, options = LAYOUTS[name]
    counts = read(tables, **options).at()
    assert counts.locations == ("Elm", "Oak", "Yew")
    assert counts.periods.equals(MONTHS.to_period())
    assert counts.series["long_covid"].tolist() == WIDE.T.to_numpy().tolist()


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ({"2023": UNDATED, "2024": LONG}, {}, "sheet '2023' has no dates"),
        (
            dict(list(by_payer(All=LONG["long_covid"]).groupby("payer"))),
            {"sum": True},
            "'All' looks like the sum",
        ),
        (WIDE.reset_index(), {}, "--column-per-location"),
        (years_down(), {}, "fiscal year.*--fiscal-year-start"),
        (UNDATED.assign(Year=FISCAL_YEAR - 1, Month=DAY.strftime("%b")), {}, "--fiscal-year-start"),
        (by_payer(), {}, r"'payer' \(Commercial and Medicaid\).*--where payer=Commercial.*--sum"),
        (by_payer(), {"where": ("payer=Medicad",)}, "Did you mean 'Medicaid'"),
        (by_payer(), {"where": ("payor=Medicaid",)}, "Did you mean 'payer'"),
        (by_measure(), {"target": "value", "sum": True}, "^(?!.*--sum).*'indicator'.*--target long_covid"),
        (by_measure().assign(lower=1), {"target": "death"}, "Did you mean 'deaths'"),
        (pd.concat([LONG, LONG[-6:]]).assign(row=range(78)), {"sum": True}, "No column tells them apart"),
        (LONG.assign(Clinic=LONG["Clinic"].mask(LONG.index == 30)), {"location": "Clinic"}, "row 32.*blank"),
        (LONG.assign(date=DAY.strftime("%Y-01-%m")), {}, "swapped"),
        ({"Old": LONG.assign(long_covid=5), "New": LONG}, {}, "sheet 'Old'.*sheet 'New'.*--sheet"),
        (
            [
                ("a", LONG),
                (
                    "b",
                    LONG.assign(Clinic="Ash" + LONG["Clinic"]).rename(columns={"long_covid": "covid_cases"}),
                ),
            ],
            {},
            "--where Clinic=AshElm.*--hierarchy",
        ),
    ],
)
def test_what_the_table_leaves_open_is_asked(read, tables, options, message):
    with pytest.raises(InputError, match=message):
        read(tables, **options)


def test_wildcards_name_a_file_per_year(read, tmp_path):
    read([(f"counts-{year}", rows) for year, rows in LONG.groupby(DAY.year)])
    assert len(read_counts([tmp_path / "counts-*.csv"], CountsOptions()).at().periods) == 24


def test_a_driver_may_have_its_own_sheet_with_dates_across(read):
    book = {"Diagnoses": across(lambda day: day), "Cases": (WIDE * 9).T.reset_index()}
    counts = read(book).at()
    assert (counts.series["covid_cases"] == 9 * counts.series["long_covid"]).all()


def test_clinics_take_the_driver_of_their_state_or_their_region(read):
    cases = pd.DataFrame(
        RANDOM.poisson([900, 400], (24, 2)), MONTHS, pd.Index(["North", "South"], name="region")
    )
    rows = cases.unstack().rename("covid_cases").reset_index()
    regions = pd.DataFrame({"region": ["South", "North", "South"], "clinic": ["Elm", "Oak", "Yew"]})
    archive = read([("a", LONG), ("b", rows)], hierarchy=regions)
    assert archive.at().series["covid_cases"].tolist() == cases[regions["region"]].T.to_numpy().tolist()
    assert not archive.driver_counts_people
    archive = read([("a", LONG), ("b", rows.rename(columns={"region": "location"})[:24])])
    assert archive.at().series["covid_cases"].tolist() == [cases["North"].tolist()] * 3


def test_a_filter_for_the_driver_leaves_the_targets_table_alone(read):
    cases = LONG.rename(columns={"long_covid": "covid_cases"}).replace({"Elm": "Ohio", "Oak": "Iowa"})
    counts = read([("a", LONG), ("b", cases)], where=("Clinic=Iowa",)).at()
    assert counts.series["covid_cases"].tolist() == [WIDE["Oak"].tolist()] * 3


def test_sewersheds_are_averaged(read):
    days = pd.date_range("2024-01-02", periods=20, freq="7D")
    samples = pd.concat(
        pd.DataFrame({"date": days, "site": name, "copies": level})
        for name, level in (("A", 100), ("B", 300))
    )
    counts = read([("a", LONG), ("b", samples)], driver="copies").at()
    assert counts.series["copies"][:, 10].tolist() == [200] * 3


@pytest.mark.parametrize(
    ("dates", "last_day"),
    [
        ({"year_week": [f"2020-{week}" for week in range(44, 54)]}, "2021-01-03"),
        ({"yearweek": [f"2020-W{week}" for week in range(44, 54)]}, "2021-01-03"),
        ({"MMWR Year": 2020, "MMWR Week": range(44, 54)}, "2021-01-02"),
        (
            {"Week ending": pd.date_range(end="2021-01-01", periods=10, freq="7D"), "Updated": "2021-02-01"},
            "2021-01-01",
        ),
    ],
)
def test_weeks_may_be_numbered_or_named_by_their_header(read, dates, last_day):
    counts = read(pd.DataFrame(dates | {"long_covid": WIDE["Elm"].to_numpy()[:10]}), period="week").at()
    assert (len(counts.periods), str(counts.periods[-1].end_time.date())) == (10, last_day)


def test_proposed_options_read_the_files_in_the_same_way(read):
    rows = LONG.rename(columns={"long_covid": "PASC referrals"}).assign(
        admissions=range(72, 0, -1), wastewater=1.5, deaths=1
    )
    total = rows.groupby("date", as_index=False).sum().assign(Clinic="Ohio", wastewater=1.5)
    with pytest.raises(InputError, match="no column 'long_covid'"):
        read(pd.concat([rows, total]))
    proposed = propose_options(read.paths)
    assert proposed == {
        "target": "PASC referrals",
        "driver": ["admissions", "wastewater"],
        "rate": ["wastewater"],
        "location": "Clinic",
        "total": ["Ohio"],
    }
    assert read_counts(read.paths, CountsOptions(**proposed)).locations == ("Elm", "Oak", "Yew")
