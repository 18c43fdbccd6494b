"""MyPHD, All of Us and Welltory."""

import gzip
import json

import pandas as pd
import pytest

from longcast import wearables
from longcast._core.errors import InputError


@pytest.mark.parametrize("name", ["AppleWatch_ST.csv", "Fitbit_ST.csv", "P355472-AppleWatch-st.csv"])
def test_real_myphd_steps_keep_their_total(samples, name):
    # The last file has walks over midnight whose end carries the date of their start.
    tables, total = (
        wearables(samples / "myphd" / name, person="P355472"),
        pd.read_csv(samples / "myphd" / name).iloc[:, -1].sum(),
    )
    assert tables.steps["steps"].sum() == tables.daily["steps"].sum() == total
    assert list(tables.people["device"]) == ["fitbit" if "Fitbit" in name else "apple"]


def test_real_nightsignal_output_keeps_the_row_on_its_header(samples):
    rows = (samples / "myphd/AW_rhr.csv").read_text().splitlines()
    rates = wearables(samples / "myphd/AW_rhr.csv", person="p").heart_rate
    assert rates.iloc[0].tolist() == ["p", pd.Timestamp("2026-01-03 06:13:06"), 77]
    assert len(rates) == len({tuple(row.split(",")[-3:-1]) for row in rows})


def test_real_welltory_days(samples):
    theirs = pd.read_csv(samples / "welltory/wearables.csv").rename(columns={"user_code": "person_id"})
    ours = wearables(samples / "welltory").daily
    for own, other in (("steps", "steps_count"), ("resting_hr", "resting_pulse")):
        expected = theirs[theirs[other] > 0].groupby("person_id")[other].sum()
        assert ours.dropna(subset=own).groupby("person_id")[own].sum().to_dict() == expected.to_dict()


@pytest.mark.parametrize("lead", [("", ""), ("device,", "Fitbit,"), (",user,", "0,p,")])
def test_myphd_heart_rate_with_a_blank_start_repeated_headers_and_error_text(read, lead):
    header, start = f"{lead[0]}datetime,heartrate\n", lead[1]
    errors = f'{start}Too Many Requests,x\n{{"errors":[{{"type":"expired","code":401,"a":1,"b":2}}],"success":false}}\n'
    text = f"\n{header}{start}2027-01-01 00:00:05,60\n{header}{errors}{start}2027-01-01 00:00:10,61\n"
    rows = read({"Orig_Fitbit_HR.csv": text})
    assert rows.heart_rate == [("2027-01-01 00:00:05", 60), ("2027-01-01 00:00:10", 61)]
    assert "Orig_Fitbit_HR.csv" in rows.notes


def test_a_file_that_is_mostly_errors_is_broken(read):
    with pytest.raises(InputError, match=r"hr\.csv: 30 rows, from row 3, are no readings"):
        read({"hr.csv": "datetime,heartrate\n2027-01-01 00:00:05,60\n" + "error,429\n" * 30})


def test_impossible_readings_are_counted(read):
    rows = read(
        {
            "hr.csv": "datetime,heartrate\n2027-01-01 00:00:05,60\n2027-01-01 00:00:06,999\n2027-01-01 00:00:07,\n"
        }
    )
    assert len(rows.heart_rate) == 1
    assert "1 of heart_rate" in rows.notes


def test_myphd_files_are_named_after_people(save):
    rates, steps = "datetime,heartrate\n2027-01-01 00:00:05,60\n", "datetime,steps\n2027-01-01 00:00:00,6\n"
    files = {"0_hr.csv": rates, "ann_hr.csv": rates, "ann_steps.csv": steps, "P35-AppleWatch-st.csv": steps}
    people = wearables(save(files)).people
    assert people[["person_id", "heart_rate_rows", "step_rows"]].to_numpy().tolist() == [
        ["0", 1, 0],
        ["P35", 0, 1],
        ["ann", 1, 1],
    ]


def test_all_of_us_tables_as_their_schemas_give_them(samples, save):
    day, minute = "2020-03-01", "2020-03-01T08:00:00"
    portals = [
        {"person_id": 12, "src_id": "PTSC"},
        {"person_id": 12, "src_id": "TPC"},
        {"person_id": 7, "src_id": "TPC"},
    ]
    cells = {
        "datetime": minute,
        "date": day,
        "sleep_date": day,
        "steps": 20,
        "heart_rate_value": 70,
        "minute_asleep": 400,
    }
    files = {}
    for schema in (samples / "allofus").glob("*.json"):
        columns = [column["name"] for column in json.loads(schema.read_text())]
        files[f"{schema.stem}.csv"] = (
            pd.DataFrame([{**row, **cells} for row in portals], columns=columns)
            .fillna(50)
            .to_csv(index=False)
        )
    tables = wearables(save(files))
    assert tables.failures.empty
    assert tables.heart_rate[["person_id", "bpm"]].to_numpy().tolist() == [["12", 70], ["7", 70]]
    assert list(tables.steps["steps"]) == [20, 20]
    # The zones of heart_rate_summary are no resting rate.
    assert tables.daily.dropna(axis=1).iloc[0, 2:].to_dict() == {"steps": 20, "sleep_minutes": 400}


def test_every_way_to_save_a_shuffled_table_gives_the_same_rows(save, tmp_path):
    times = pd.date_range("2020-03-13", periods=30, freq="17min")
    expected = pd.DataFrame({"person_id": ["007"] * 15 + ["NA"] * 15, "time": times, "bpm": range(60, 90)})
    table = expected.set_axis(["person_id", "datetime", "heart_rate_value"], axis=1).sample(
        frac=1, random_state=0
    )
    table.to_parquet(tmp_path / "heart_rate_minute_level.parquet")
    european = table.to_csv(index=False, sep=";", date_format="%d.%m.%Y %H:%M").encode("utf-16")
    for export in (
        tmp_path / "heart_rate_minute_level.parquet",
        save({"rates.csv": european}, "european"),
        save({"bucket/000.csv.gz": gzip.compress(table.to_csv(index=False).encode())}, "packed.zip"),
    ):
        pd.testing.assert_frame_equal(wearables(export).heart_rate, expected, check_dtype=False)


def test_a_bad_cell_is_placed_inside_its_zip(save):
    export = save({"a/heart.csv": "person_id,datetime,heart_rate_value\n1,2020-01-01 00:00,high\n"}, "x.zip")
    with pytest.raises(InputError, match=r"x\.zip/a/heart\.csv, row 2, column 'heart_rate_value'"):
        wearables(export)


def rates_at(*times):
    return {"hr.csv": "datetime,heartrate\n" + "".join(f"{time},60\n" for time in times)}


@pytest.mark.parametrize("mark", ["+00:00", "+0000", "Z", " UTC", None])
def test_a_table_in_utc_needs_the_zone_and_is_converted(read, mark):
    typed = pd.DataFrame({"datetime": [pd.Timestamp("2022-07-01 09:00", tz="UTC")], "heartrate": 60})
    files = rates_at(f"2022-07-01 09:00:00{mark}") if mark else {"hr.parquet": typed.to_parquet()}
    assert read(files, timezone="America/New_York").heart_rate == [("2022-07-01 05:00:00", 60)]
    with pytest.raises(InputError, match=r"UTC.*--timezone"):
        read(files)


def test_a_british_clock_stays_as_it_is(read):
    winter, summer = "2022-03-27 00:30:00", "2022-07-01 09:00:00"
    assert read(rates_at(f"{winter}+00:00")).heart_rate == [(winter, 60)]
    both = rates_at(f"{winter}+00:00", f"{summer}+01:00")
    assert read(both, timezone="America/New_York").heart_rate == [(winter, 60), (summer, 60)]
