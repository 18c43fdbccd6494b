import json

import pandas as pd
import pytest

from longcast import wearables
from longcast._core.errors import InputError

JSON = "Takeout/Fitbit/Global Export Data/"
CSV = "Takeout/Google Health/Physical Activity_GoogleData/"
CHICAGO = {"timezone": "America/Chicago"}


def beats(*times):
    return [{"dateTime": time, "value": {"bpm": 60 + at, "confidence": 2}} for at, time in enumerate(times)]


@pytest.mark.parametrize("year", ["16", "2016"])
def test_takeout_json_is_month_first_in_utc_whatever_its_name_says(read, year):
    files = {
        f"{JSON}heart_rate-2016-01-03.json": beats(f"01/02/{year} 05:00:00", f"07/02/{year} 05:00:00"),
        f"{JSON}heart_rate-2016-01-04.json": [],
        f"{JSON}steps-2016-01-03.json": [{"dateTime": f"01/02/{year} 05:00:00", "value": "12"}],
        f"{JSON}calories-2016-01-03.json": [{"dateTime": f"01/02/{year} 05:00:00", "value": "1.2"}],
        "Takeout/Fitbit/Stress Score/Stress Score.csv": "",
    }
    rows = read(files, "takeout.zip", **CHICAGO)
    assert rows.heart_rate == [("2016-01-01 23:00:00", 60), ("2016-07-02 00:00:00", 61)]
    assert (rows.steps, rows.daily("steps"), rows.notes) == ([("01-01 23:00", 12)], {"2016-01-01": 12}, "")


@pytest.mark.parametrize(
    "files",
    [
        {f"{JSON}heart_rate-2016-01-03.json": beats("01/02/16 05:00:00")},
        {f"{CSV}steps_2024-10-01.csv": "timestamp,steps\n2024-10-01T05:48:00Z,3\n"},
    ],
)
def test_an_export_in_utc_needs_a_zone(read, files):
    with pytest.raises(InputError, match=r"UTC.*--timezone"):
        read(files)


def test_takeout_days_are_labels_and_a_zero_is_no_reading(read):
    night = {
        "logId": 1,
        "dateOfSleep": "2024-10-01",
        "startTime": "2024-09-30T23:00:00.000",
        "minutesAsleep": 400,
    }
    nap = {**night, "logId": 2, "startTime": "2024-10-01T14:00:00.000", "minutesAsleep": 30}
    files = {
        f"{JSON}resting_heart_rate-2024-09-01.json": [
            {"dateTime": "09/29/24 00:00:00", "value": {"date": "09/29/24", "value": 58.5, "error": 6}},
            {"dateTime": "09/30/24 00:00:00", "value": {"date": None, "value": 0.0, "error": 0}},
        ],
        f"{JSON}sleep-2024-09-01.json": [night],
        f"{JSON}sleep-2024-10-01.json": [nap, night],
        f"{CSV}daily_resting_heart_rate.csv": "timestamp,beats per minute\n2024-10-01T00:00:00Z,61.435\n",
        f"{CSV}daily_resting_heart_rate_readme.txt": "What this is",
        f"{CSV}daily_respiratory_rate.csv": "timestamp,breaths per minute\n2024-10-01T00:00:00Z,14.2\n",
        "Takeout/Fitbit/HRV/Daily Heart Rate Variability Summary - 2024-10-01.csv": (
            "timestamp,rmssd,nremhr,entropy\n2024-10-01T00:00:00,48.2,50.1,2.5\n"
        ),
    }
    rows = read(files, **CHICAGO)
    assert rows.daily("resting_hr") == {"2024-09-29": 58.5, "2024-10-01": 61.435}
    assert [rows.daily(name)["2024-10-01"] for name in ("sleep_minutes", "hrv", "breathing_rate")] == [
        430,
        48.2,
        14.2,
    ]


def test_takeout_csv_and_json_and_phone_and_watch_count_once(read):
    files = {
        f"{CSV}Heart Rate/heart_rate_2024-10-01.csv": (
            "timestamp,beats per minute\n2024-10-01T05:48:29.500Z,60\n2024-10-01T05:49:01Z,66\n"
        ),
        f"{JSON}heart_rate-2024-10-01.json": beats("10/01/24 05:48:29"),
        f"{CSV}steps_2024-10-01.csv": (
            "timestamp,steps,data source\n2024-10-01T15:00:00Z,40,Charge 6\n2024-10-01T15:00:20Z,38,MobileTrack\n"
            "2024-10-01T16:00:10Z,5,MobileTrack\n2024-10-01T16:00:40Z,6,MobileTrack\n"
        ),
        f"{JSON}steps-2024-10-01.json": [
            {"dateTime": "10/01/24 15:00:00", "value": "40"},
            {"dateTime": "10/01/24 16:00:00", "value": "0"},
        ],
    }
    rows = read(files, "takeout.zip", **CHICAGO)
    assert rows.heart_rate == [("2024-10-01 00:48:29", 60), ("2024-10-01 00:49:01", 66)]
    assert rows.steps == [("10-01 10:00", 40), ("10-01 11:00", 11)]


@pytest.mark.parametrize(
    "content",
    [
        "",
        '[{"dateTime": "01/02/16 05:00:00", "val',
        "[" * 100_000,
        beats("25/25/16 05:00:00"),
        [{"dateTime": 1}],
        {"a": 1},
    ],
    ids=["empty", "cut", "nested", "date", "fields", "shape"],
)
@pytest.mark.parametrize("stream", ["heart_rate", "steps"])
def test_a_damaged_takeout_file_is_named(read, stream, content):
    with pytest.raises(InputError, match=rf"takeout\.zip/{JSON}{stream}-2016-01-03\.json is"):
        read({f"{JSON}{stream}-2016-01-03.json": content}, "takeout.zip", **CHICAGO)


def test_real_answers_of_the_web_api_stay_on_their_own_clock(samples):
    (path,) = (samples / "fitbit_api_ggwiebe").glob("*.json")
    dataset = json.loads(path.read_text())["activities-heart-intraday"]["dataset"]
    tables = wearables(path, person="p", **CHICAGO)
    assert list(tables.heart_rate["time"].astype(str)) == [f"2018-09-01 {row['time']}" for row in dataset]
    assert list(tables.heart_rate["bpm"]) == [row["value"] for row in dataset]
    assert list(tables.daily["resting_hr"]) == [67]
    tables = wearables(samples / "fitbit_api_shimmer", person="p")
    assert (list(tables.steps["steps"]), list(tables.daily["steps"]), len(tables.heart_rate)) == (
        [7, 0, 52],
        [3212],
        5,
    )


def test_web_api_past_midnight_in_coarse_intervals_and_its_daily_answers(read):
    files = {
        "steps-2020-01-01.json": {
            "activities-steps": [
                {"dateTime": "2020-01-01", "value": "30"},
                {"dateTime": "2020-01-02", "value": "15"},
            ],
            "activities-steps-intraday": {
                "dataset": [{"time": "23:45:00", "value": 30}, {"time": "00:00:00", "value": 15}],
                "datasetInterval": 15,
                "datasetType": "minute",
            },
        },
        "a.json": {"hrv": [{"dateTime": "2020-01-02", "value": {"dailyRmssd": 42.5, "deepRmssd": 48}}]},
        "b.json": {"br": [{"dateTime": "2020-01-02", "value": {"breathingRate": 15}}]},
        "sleep-2020-01-02.json": {"sleep": [{"dateOfSleep": "2020-01-02", "minutesAsleep": 390}]},
    }
    rows = read(files)
    assert rows.steps[14:16] == [("01-01 23:59", 2), ("01-02 00:00", 1)]
    assert list(rows.tables.daily.iloc[1, 3:]) == [15, 390, 42.5, 15]


def test_fitabase_names_people_in_files_and_is_month_first(save):
    span = "20171001_20171002.csv"
    files = {
        f"007_heartrate_seconds_{span}": "Time,Value\n10/1/2017 12:00:05 AM,60\n10/3/2017 12:00:05 PM,80\n",
        f"007_heartrate_1min_{span}": "Time,Value\n10/1/2017 12:00:00 AM,61\n10/2/2017 1:00:00 PM,70\n",
        f"b_2_minuteStepsNarrow_{span}": "ActivityMinute,Steps\n10/1/2017 1:00,0\n10/1/2017 1:01,9\n10/2/2017 13:01,4",
        f"b_2_dailyActivity_{span}": "ActivityDate,TotalSteps,RestingHeartRate\n10/1/2017,72,55\n10/3/2017,0,\n",
    }
    for name in ("folder", "fitabase.zip"):
        tables = wearables(save(files, name))
        assert tables.heart_rate.astype(str).to_numpy().tolist() == [
            ["007", "2017-10-01 00:00:05", "60.0"],
            ["007", "2017-10-02 13:00:00", "70.0"],
            ["007", "2017-10-03 12:00:05", "80.0"],
        ]
        assert list(tables.steps["steps"]) == [0, 9, 4]
        # The reported total beats the sum of minutes, and a day in a drawer is no day of rest.
        assert tables.daily[["person_id", "steps"]].to_numpy().tolist() == [["b_2", 72], ["b_2", 4]]


def test_merged_fitabase_folders_join_by_identifier(save):
    files = {
        "March/heartrate_seconds_merged.csv": "Id,Time,Value\n2,4/1/2016 7:00:00 AM,60\n1,4/2/2016 7:00:00 AM,61\n",
        "April/heartrate_seconds_merged.csv": "Id,Time,Value\n1,4/2/2016 7:00:00 AM,61\n2,4/3/2016 7:00:00 PM,62\n",
        "April/sleepDay_merged.csv": "Id,SleepDay,TotalMinutesAsleep\n" + "1,4/2/2016 12:00:00 AM,327\n" * 2,
    }
    tables = wearables(save(files))
    assert tables.heart_rate[["person_id", "bpm"]].to_numpy().tolist() == [["1", 61], ["2", 60], ["2", 62]]
    assert list(tables.daily["sleep_minutes"]) == [327]


def test_no_steps_is_zero_on_a_day_with_a_pulse(read):
    files = {
        "heartrate_seconds_merged.csv": "Id,Time,Value\n1,4/2/2016 7:00:00 AM,61\n",
        "dailySteps_merged.csv": "Id,ActivityDay,StepTotal\n1,4/2/2016,0\n1,4/3/2016,0\n",
    }
    assert read(files, "p").daily("steps") == {"2016-04-02": 0}


def test_a_day_of_over_a_megabyte_is_read_beside_a_damaged_one(read):
    times = pd.date_range("2023-04-13", periods=12_000, freq="7s").strftime("%m/%d/%y %H:%M:%S")
    day = json.dumps([{"dateTime": time, "value": {"bpm": 66, "confidence": 3}} for time in times], indent=2)
    rows = read(
        {f"{JSON}heart_rate-2023-04-13.json": day, f"{JSON}heart_rate-2023-04-14.json": day[:999]}, **CHICAGO
    )
    assert len(day) > 1 << 20
    assert (len(rows.heart_rate), len(rows.tables.failures)) == (12_000, 1)


def log(name, start, end, minutes):
    times = {"startTime": f"2022-02-0{start}:00.000", "endTime": f"2022-02-0{end}:00.000"}
    return {
        "sleep": [{"logId": name, "dateOfSleep": times["endTime"][:10], **times, "minutesAsleep": minutes}]
    }


@pytest.mark.parametrize(
    ("first", "minutes"),
    [
        (log(1, "1T22:00", "1T23:50", 100), 400),  # fetched before midnight
        (log(1, "1T21:00", "2T06:00", 470), 400),  # corrected since
        (log(2, "1T22:00", "2T06:00", 420), 400),  # logged twice
        (log(2, "1T20:00", "2T00:00", 200), 500),  # half of it is another log's
        (log(2, "2T14:00", "2T15:00", 50), 450),  # a nap
    ],
)
def test_sleep_counts_once(read, first, minutes):
    rows = read({"1.json": first, "2.json": log(1, "1T22:00", "2T06:00", 400)})
    assert rows.daily("sleep_minutes") == {"2022-02-02": minutes}


def test_fitabase_has_a_folder_for_each_measure(save):
    tables = {
        "HeartRate/{}_dailyRestingHeartRate": "ActivityDate,RestingHeartRate\n3/4/2022,52\n",
        "HeartRate/{}_heartrate_15min": "Time,Value\n3/4/2022 1:00:00 AM,70\n",
        "HeartRate/{}_heartrate_1min": "Time,Value\n3/4/2022 1:00:00 AM,60\n",
        "Calories/{}_dailyCalories": "ActivityDay,Calories\n3/4/2022,2000\n",
        "Steps/{}_dailySteps": "ActivityDay,StepTotal\n3/4/2022,800\n",
        "SleepClassic/{}_sleepDay": "SleepDay,TotalMinutesAsleep\n3/4/2022 12:00:00 AM,400\n",
        "SleepStages/{}_sleepStagesDay": "SleepDay,TotalMinutesAsleep\n3/4/2022,380\n3/5/2022,390\n",
    }
    files = {f"{name.format('ID 7')}_20220304_20220305.csv": text for name, text in tables.items()}
    folder = save(files, "all/example")
    for export in (folder, folder.parent, save(files, "example.zip")):
        found = wearables(export)
        assert found.daily.iloc[0].dropna().tolist() == ["ID 7", pd.Timestamp("2022-03-04"), 52, 800, 400]
        assert (list(found.daily["sleep_minutes"]), list(found.heart_rate["bpm"]), found.problems) == (
            [400, 390],
            [60],
            [],
        )
