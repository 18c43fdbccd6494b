import pandas as pd
import pytest

from longcast import wearables
from longcast._core.errors import InputError


def summary(name, utc, hours=-5, **fields):
    start = int(pd.Timestamp(utc).timestamp())
    return {
        "summaryId": name,
        "startTimeInSeconds": start,
        "startTimeOffsetInSeconds": hours * 3600,
        **fields,
    }


def day(name, steps, samples, **fields):
    return summary(
        name,
        "2021-06-01 05:00",
        calendarDate="2021-06-01",
        steps=steps,
        timeOffsetHeartRateSamples=samples,
        **fields,
    )


def epoch(name, utc, steps, activity="WALKING", hours=-5):
    return summary(name, utc, hours, steps=steps, activityType=activity, durationInSeconds=900)


def test_dailies_are_on_their_own_offset_and_a_repeated_identifier_replaces(read):
    files = {
        "1.json": {"dailies": [day("x", 9000, {"15": 99, "45": 98})]},
        "2.json": [day("x", 8000, {"15": 60, "3600": 62}, restingHeartRateInBeatsPerMinute=55)],
    }
    rows = read(files, timezone="Asia/Tokyo")
    assert rows.heart_rate == [("2021-06-01 00:00:15", 60), ("2021-06-01 01:00:00", 62)]
    assert (rows.daily("steps"), rows.daily("resting_hr")) == ({"2021-06-01": 8000}, {"2021-06-01": 55})


def test_a_day_that_comes_again_longer_counts_once(read):
    days = [
        day("b", 900, {"15": 60}, durationInSeconds=86_400),
        day("a", 100, {"15": 70}, durationInSeconds=600),
    ]
    rows = read({"dailies.json": days})
    assert (rows.daily("steps"), rows.heart_rate) == ({"2021-06-01": 900}, [("2021-06-01 00:00:15", 60)])


def test_epochs_add_over_activity_types(read):
    noon = "2021-06-01 17:00"
    rows = read(
        {"epochs.json": [epoch("a", noon, 999), epoch("b", noon, 300, "RUNNING"), epoch("a", noon, 150)]}
    )
    assert rows.steps == [(f"06-01 12:{minute:02}", 30) for minute in range(15)]


def test_epochs_show_when_the_clock_went_back(read):
    long_day = summary(
        "d", "2021-11-07 05:00", calendarDate="2021-11-07", timeOffsetHeartRateSamples={"43200": 70}
    )
    epochs = [epoch("a", "2021-11-07 06:00", 15), epoch("b", "2021-11-07 07:00", 30, hours=-6)]
    rows = read({"push.json": {"dailies": [long_day], "epochs": epochs}})
    assert rows.heart_rate == [("2021-11-07 11:00:00", 70)]
    assert (rows.steps[0], rows.daily("steps")) == (("11-07 01:00", 3), {"2021-11-07": 45})


def test_sleep_breathing_and_variability(read):
    night = summary("s", "2021-06-01 04:00", calendarDate="2021-06-01", durationInSeconds=28_800)
    stages = {
        "deepSleepDurationInSeconds": 3600,
        "lightSleepDurationInSeconds": 18_000,
        "remSleepInSeconds": 3600,
    }
    sleep = {**night, **stages, "timeOffsetSleepRespiration": {"60": 14, "120": 16, "180": -1}}
    rows = read({"sleeps.json": [sleep], "hrv.json": [{**night, "lastNightAvg": 44}]})
    assert list(rows.tables.daily.iloc[0, 4:]) == [420, 44, 15]


def test_several_users_in_one_push_stay_apart(save):
    push = {"dailies": [day("x", 10, {}, userId="u2"), day("x", 20, {}, userId="u1")]}
    daily = wearables(save({"dailies.json": push})).daily
    assert daily[["person_id", "steps"]].to_numpy().tolist() == [["u1", 20], ["u2", 10]]


def test_a_summary_without_its_offset_is_refused(read):
    broken = {key: value for key, value in day("x", 10, {}).items() if "Offset" not in key}
    with pytest.raises(InputError, match=r"dailies\.json.*startTimeOffsetInSeconds"):
        read({"dailies.json": [broken]})


def account(number):
    day = {
        "userProfilePK": number,
        "totalSteps": 5000,
        "restingHeartRate": 57,
        "currentDayRestingHeartRate": 52,
    }
    window = {
        "sleepStartTimestampGMT": "2023-07-01T12:00:00.0",
        "sleepEndTimestampGMT": "2023-07-01T20:00:00.0",
    }
    stages = {"deepSleepSeconds": 3600, "lightSleepSeconds": 21_600, "awakeSleepSeconds": 3600}
    nights = [
        {"retro": False},
        {"calendarDate": "2023-07-01", **window, "sleepWindowConfirmationType": "UNCONFIRMED"},
        {
            "calendarDate": "2023-07-02",
            **window,
            **stages,
            "averageRespiration": 12.0,
            "napList": [{"napTimeSec": 1200}],
        },
    ]
    wellness = f"DI_CONNECT/DI-Connect-Wellness/2023-06-01_2023-09-01_{number}"
    return {
        "DI_CONNECT/DI-Connect-Aggregator/UDSFile_2023-06-01_2023-09-01.json": [
            {**day, "calendarDate": "2023-07-02"}
        ],
        "DI_CONNECT/DI-Connect-User/UDSFile_old.json": [
            {**day, "calendarDate": {"date": "Jul 2, 2023 12:00:00 AM"}}
        ],
        f"{wellness}_sleepData.json": nights,
        f"{wellness}_healthStatusData.json": [
            {
                "calendarDate": "2023-07-02",
                "metrics": [{"type": "HR", "value": 50}, {"type": "HRV", "value": 44}],
            }
        ],
        "DI_CONNECT/DI-Connect-User/someone@example.org-profile.json": "",
    }


def test_the_export_that_a_wearer_downloads(read):
    rows = read(account(1), "download.zip")
    assert rows.tables.daily.to_numpy().tolist() == [["p", pd.Timestamp("2023-07-02"), 52, 5000, 440, 44, 12]]
    assert "example.org" not in rows.notes and not rows.tables.problems


def test_two_accounts_are_two_people(save):
    files = {f"site/{who}/{name}": rows for who in (1, 2) for name, rows in account(who).items()}
    assert list(wearables(save(files)).people["person_id"]) == ["1", "2"]


def test_a_bad_summary_costs_its_file_only(read):
    rows = read(
        {
            "1.json": [day("x", 10, {})],
            "2.json": [{"summaryId": "y", "calendarDate": "2021-06-02", "steps": 5}],
        }
    )
    assert (rows.daily("steps"), len(rows.tables.failures)) == ({"2021-06-01": 10}, 1)
