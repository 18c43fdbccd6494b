import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import longcast
from longcast._cohort.build import Flow
from longcast._core.delay import read_delay
from longcast._core.errors import InputError
from longcast._core.masking import MASKED, hidden_cells, hidden_parts, is_from_records
from longcast.reports.page import Table
from longcast.simulation.population import simulate_population
from longcast.simulation.records import simulate_records


@pytest.fixture(scope="module")
def records():
    tables = simulate_records(simulate_population(1_500, seed=4, locations=2), seed=4)
    people = tables["people"].assign(unit=["<b>Ship</b>"] * 3 + ["Shore"] * 1_497)
    return tables | {
        "people": people,
        "diagnoses": tables["diagnoses"].astype({"person_id": str, "code": str}),
    }


@pytest.fixture(scope="module")
def clean(records):
    return longcast.cohort(records, by="Unit")


def test_a_cohort_cut_in_mid_wave_gives_back_its_truth():
    population = simulate_population(120_000, seed=1)
    cut = simulate_records(population, seed=1, background=False, routine_visits=0, through=date(2022, 2, 10))
    result = longcast.cohort(cut)
    delay, counts = result.delay, result.counts.set_index("date")
    assert (delay.shape, delay.scale, delay.share) == pytest.approx((1.56, 5.81, 0.22), rel=0.05)
    assert delay.strata["sex"]["female"] == pytest.approx(0.32, rel=0.07)
    assert delay.data_through == date(2022, 1, 31) and "February 2022 is left out" in result.notes[0]

    truth = population.infections.merge(population.people[["person_id", "end_date"]])
    seen = truth["diagnosis_date"][~(truth["diagnosis_date"] > truth["end_date"])]
    for column, days in {"covid_cases": truth["date"], "long_covid": seen}.items():
        monthly = days.dt.to_period("M").dt.start_time.value_counts().reindex(counts.index, fill_value=0)
        assert counts[column].tolist() == monthly.tolist()


def test_strata_and_groups_add_up_and_every_row_is_accounted_for(clean, records):
    counts = clean.counts
    assert list(clean.delay.strata)[-1] == "unit"
    for factor, shares in clean.delay.strata.items():
        strata = counts[[f"covid_cases.{factor}.{level}" for level in shares]]
        assert strata.sum(axis=1).equals(counts["covid_cases"])
    assert counts.filter(like="long_covid.").sum(axis=1).equals(counts["long_covid"])
    totals = clean.exclusions.groupby("table")["rows"].sum()
    assert totals.to_dict() == {name: len(records[name]) for name in ("diagnoses", "infections")}


def test_only_counts_from_simulated_records_say_so(records, clean):
    assert set(clean.counts["simulated_data"]) == {1}
    unmarked = longcast.cohort(records | {"people": records["people"].drop(columns="simulated")}, by="Unit")
    pd.testing.assert_frame_equal(unmarked.counts, clean.counts.drop(columns="simulated_data"))


def test_records_without_locations_count_as_the_sum_over_locations(records, clean):
    counts = longcast.cohort(records | {"people": records["people"].drop(columns="location")}).counts
    summed = clean.counts.drop(columns="location").groupby("date", as_index=False).sum()
    series = counts.columns.drop(["simulated_data", "from_records"])
    pd.testing.assert_frame_equal(counts[series], summed[series])


def test_untidy_files_give_the_clean_counts_and_their_faults_by_row(records, clean, cli, tmp_path):
    people, infections, diagnoses = records.values()
    people.rename(columns=lambda name: name.replace("_", " ").title()).to_excel(
        tmp_path / "People.xlsx", index=False
    )
    (parts := tmp_path / "infections.parquet").mkdir()
    infections[:700].to_parquet(parts / "a[1].parquet", index=False)
    pd.concat([infections[700:], infections[:1]]).to_parquet(parts / "b.parquet", index=False)
    untidy = diagnoses.assign(code=diagnoses["code"].str.lower().str.replace(".", ""))
    lines = untidy.to_csv(sep=";", index=False, date_format="%d.%m.%Y").splitlines()
    faults = [lines[1], "nobody;01.03.2021;f32;", "P00000001;31.02.2021;f32;", "P00000001;01.01.2150;f32;"]
    (tmp_path / "diagnoses.csv").write_text("\n".join([*lines[:2], *faults, *lines[2:]]))

    finished = cli("cohort", tmp_path, "--out", tmp_path / "out", "--by", "unit")
    assert finished.status == 0 and "simulated" in finished.out
    assert "diagnoses.csv: unknown person in 1 row: row 4." in finished.err
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out/counts.csv", parse_dates=["date"]), clean.counts
    )
    assert read_delay(tmp_path / "out/delay.json") == clean.delay
    assert pd.read_csv(tmp_path / "out/rejected.csv")[["row", "reason"]].to_numpy().tolist() == [
        [3, "repeats an earlier row"],
        [4, "unknown person"],
        [5, "blank or unreadable date"],
        [6, "date in the future"],
        [1_501, "repeats an earlier row"],
    ]
    page = (tmp_path / "out/report.html").read_text()
    assert "These data are simulated" in page and "not clinically validated" in page
    assert not re.search(r"P000|nobody;|<b>Ship", page)


def test_the_report_shows_no_small_count_nor_its_complement(clean):
    tables = {section.title: block for section, block in clean.report.blocks() if isinstance(block, Table)}
    infected = tables["Who was infected"].rows
    assert not [cell for row in infected for cell in row[2:] if re.match(r"([1-9]|10)( |$)", cell)]
    assert [row[2] for row in infected[-2:]] == [MASKED, MASKED]
    assert [row[2] for row in tables["Risk by factor"].rows[-2:]] == [MASKED, MASKED]


def test_only_the_masked_files_are_open_to_others(clean, tmp_path):
    clean.write(tmp_path)
    shared = {path.name for path in tmp_path.glob("[!.]*") if path.stat().st_mode & 0o077}
    assert shared <= {"report.html", "masked_counts.csv"}
    assert is_from_records(pd.read_csv(tmp_path / "counts.csv"))

    masked = pd.read_csv(tmp_path / "masked_counts.csv", parse_dates=["date"], index_col=["date", "location"])
    exact = clean.counts.set_index(["date", "location"])
    for name in ("covid_cases", "long_covid", "first_u099"):
        assert not masked[name].between(1, 10).any()
        assert not (masked[name].isna().groupby("date").sum() == 1).any()
        assert (masked[name] - exact[name]).dropna().eq(0).all()
        rates = masked[f"{name}_per_100000"]
        np.testing.assert_allclose(rates, 100_000 * masked[name] / masked["population"], atol=0.051)
    assert masked["covid_cases"].count() > 20


@pytest.mark.parametrize(
    ("left", "rows"),
    [
        ((900, 500, 500, 200, 150), [["", "900"], ["400", "500"], ["300", "200"], ["50", "150"]]),
        (
            (900, 500, 497, 200, 150),
            [["", "900"], ["400", "500"], [MASKED] * 2, ["297", MASKED], [MASKED, "150"]],
        ),
        ((153, 153, 153, 153, 150), [["", MASKED], [MASKED, "150"]]),
    ],
)
def test_the_flow_from_people_to_cases_gives_no_small_step_back(clean, left, rows):
    counts = clean.counts.assign(long_covid=[150, *[0] * (len(clean.counts) - 1)])
    flow = Flow(**dict(zip(vars(clean.cohort.flow), [*left, 150], strict=True)))
    report = replace(clean, cohort=replace(clean.cohort, counts=counts, flow=flow)).report
    table = next(block for section, block in report.blocks() if section.title == "From people to cases")
    assert [row[1:] for row in table.rows] == [*rows, ["", "150"]]


@given(arrays(int, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=st.integers(0, 40)))
def test_no_row_or_column_has_a_lone_masked_cell(table):
    hidden = hidden_cells(table)
    assert hidden[(table > 0) & (table <= 10)].all()
    assert 1 not in hidden.sum(axis=0) and 1 not in hidden.sum(axis=1)


@given(st.lists(st.integers(0, 14) | st.integers(0, 500), min_size=2, max_size=5))
def test_a_total_never_gives_back_a_masked_part(parts):
    hidden = hidden_parts(parts)
    assert all(masked for part, masked in zip(parts, hidden, strict=True) if 0 < part <= 10)
    # Even a reader who knows that no masked part is zero can't tell which are small, unless all is masked.
    room = np.sum(parts, where=hidden) - hidden.sum()
    assert not hidden.any() or hidden.all() or (hidden.sum() >= 2 and room >= 10)


def test_diagnoses_that_begin_late_leave_blanks_and_a_sound_share(records, clean):
    late = records["diagnoses"].query("date >= '2021-07-01'")
    result = longcast.cohort(records | {"diagnoses": late})
    blank = result.counts["long_covid"].isna()
    assert blank.equals(result.counts["date"] < "2021-07-01")
    assert result.counts["covid_cases"].equals(clean.counts["covid_cases"])
    assert result.delay.share > 0.9 * clean.delay.share


def test_too_few_cases_exit_as_incomplete_and_leave_no_stale_delay(records, clean, cli, tmp_path):
    for name, table in records.items():
        table.to_parquet(tmp_path / f"{name}.parquet")
    clean.write(tmp_path)
    finished = cli("cohort", tmp_path, "--out", tmp_path, "--through", "2020-04", "--period", "week")
    assert finished.status == 3 and "No delay was fitted" in finished.err
    assert not (tmp_path / "delay.json").exists()
    assert pd.read_csv(tmp_path / "counts.csv")["date"].iloc[-1] == "2020-04-25"


FAULTS = {
    "rows that disagree, as in row 1 and 1501": lambda t: {
        "people": pd.concat([t["people"], t["people"][:1].assign(sex="other")])
    },
    "100 of 1,600 rows are faulty, over the 2% allowed": lambda t: {
        "infections": pd.concat([t["infections"], t["infections"][:100]])
    },
    "ambiguous.*--date-order": lambda t: {"infections": t["infections"].assign(date="03/04/2021")},
    "no column 'code'.*Did you mean 'codes'": lambda t: {
        "diagnoses": t["diagnoses"].rename(columns={"code": "codes"})
    },
    "no table named diagnoses": lambda t: {"diagnoses": None},
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_records_stop_the_run_and_nothing_is_written(records, message, tmp_path):
    with pytest.raises(InputError, match=message):
        longcast.cohort(records | FAULTS[message](records), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("column", "message"), [("person_id", "single people out"), ("units", "mean 'unit'")]
)
def test_a_factor_must_be_a_column_of_categories(records, column, message):
    with pytest.raises(InputError, match=message):
        longcast.cohort(records, by=[column])


def test_ragged_rows_are_faulty_rows_but_a_cut_file_stops_the_run(records, clean, tmp_path):
    path = tmp_path / "diagnoses.csv"
    tables, whole = records | {"diagnoses": path}, records["diagnoses"].to_csv(index=False)
    rows = len(records["diagnoses"])
    path.write_text(whole + 'P00000001,2021-03-01,F32,clinic,room 4,x\nP00000001,"2021-03-01,F32\n')
    result = longcast.cohort(tables, by="Unit")
    pd.testing.assert_frame_equal(result.counts, clean.counts)
    assert result.rejected["row"].tolist() == [rows + 2, rows + 3]
    assert result.exclusions.query("table == 'diagnoses'")["rows"].sum() == rows + 2
    with pytest.raises(InputError, match=f"2 of {rows + 2:,} rows are faulty"):
        longcast.cohort(tables, max_rejected=0)
    path.write_text(whole + "P00000001,2021-0")
    with pytest.raises(InputError, match="stops partway"):
        longcast.cohort(tables)


def test_dates_that_change_their_spelling_or_that_a_spreadsheet_swapped(
    records, clean, tmp_path, monkeypatch
):
    monkeypatch.setattr("longcast._core.tables.text.CHUNK_CHARACTERS", 50_000)
    days = pd.to_datetime(records["diagnoses"]["date"])
    iso_at_first = days.dt.strftime("%Y-%m-%d").where(
        np.arange(len(days)) < 5_000, days.dt.strftime("%d %b %Y")
    )
    records["diagnoses"].assign(date=iso_at_first).to_csv(tmp_path / "diagnoses.csv", index=False)
    days = pd.to_datetime(records["infections"]["date"])
    swapped = days.dt.strftime("%Y-%d-%m").where(days.dt.day <= 12, days.dt.strftime("%d/%m/%Y"))
    tables = {
        "diagnoses": tmp_path / "diagnoses.csv",
        "infections": records["infections"].assign(date=swapped),
    }
    result = longcast.cohort(records | tables, by="Unit")
    pd.testing.assert_frame_equal(result.counts, clean.counts)
    assert any("swapped" in note for note in result.notes)


def test_a_row_a_visit_counts_as_a_row_a_code_does(records, clean):
    prefixed = records["diagnoses"].assign(code="ICD10CM:" + records["diagnoses"]["code"] + ",Z99")
    visits = prefixed.groupby(["person_id", "date", "setting"], observed=True)["code"].agg("; ".join)
    result = longcast.cohort(records | {"diagnoses": visits.reset_index()}, by="Unit")
    pd.testing.assert_frame_equal(result.counts, clean.counts)
    assert len(visits) < len(prefixed)
    assert result.exclusions.query("table == 'diagnoses'")["rows"].sum() == len(visits)


def test_codes_that_cannot_be_read_leave_every_diagnosed_series_blank(records):
    local = records["diagnoses"].assign(code="LOCAL:" + records["diagnoses"]["code"])
    result = longcast.cohort(records | {"diagnoses": local})
    assert result.counts.filter(regex="long_covid|encounters|u099").isna().all(axis=None)
    assert result.counts["covid_cases"].sum() == 1_500


def test_only_positive_results_are_infections(records, clean):
    positives = records["infections"].assign(result=["Detected", "Present", "POSITIVE (A)"] * 500)
    negatives = positives.assign(result="NEGATIVE", date=pd.Timestamp("2020-01-15"))
    tests = pd.concat([positives, negatives, negatives[:31].assign(result="pending")])
    result = longcast.cohort(records | {"infections": tests[:-30]}, by="Unit")
    pd.testing.assert_frame_equal(result.counts, clean.counts)
    assert result.rejected[["row", "reason"]].to_numpy().tolist() == [
        [3_001, "result neither positive nor negative"]
    ]
    assert result.exclusions.set_index("reason")["rows"]["negative result"] == 1_500
    with pytest.raises(InputError, match="31 of 1,531 rows are faulty"):
        longcast.cohort(records | {"infections": tests})


def test_spellings_of_one_place_are_one_location(records, clean):
    people = records["people"].astype({"location": str})
    people["location"] = people["location"].str.replace("_", " ")
    people.loc[:99, "location"] = people["location"].str.upper().str.replace(" ", "\xa0")
    counts = longcast.cohort(records | {"people": people}, by="Unit").counts
    expected = clean.counts.assign(location=clean.counts["location"].str.replace("_", " "))
    pd.testing.assert_frame_equal(counts, expected)
