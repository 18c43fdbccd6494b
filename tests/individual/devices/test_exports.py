"""Whose an export is, what becomes of a broken one, the limits, and what is written."""

import tracemalloc
import zipfile

import pandas as pd
import pytest

from longcast import wearables
from longcast._core import schemas
from longcast._core.errors import InputError
from longcast._individual.devices import exports, files, json_files
from longcast._individual.study import Study
from longcast.output import study_tables

RATES = "datetime,heartrate\n2021-01-01 12:00:05,60\n"
STEPS = "datetime,steps\n2021-01-01 12:00:00,6\n"
IN_UTC = {
    "Takeout/Fitbit/Global Export Data/steps-2021-01-01.json": [
        {"dateTime": "01/01/21 12:00:00", "value": "7"}
    ]
}


def test_broken_exports_are_named_and_the_others_go_on(save, cli, tmp_path):
    folder = save(
        {
            "007/hr.csv": RATES,
            "=cmd/steps.csv": STEPS,
            "half/hr.csv": RATES,
            "half/steps.json": '{"activities-steps": [',
            "cut.zip": save({"hr.csv": RATES}, "whole.zip").read_bytes()[:40],
            "empty/notes.txt": "",
            "other.tgz": "",
            "participants.csv": "person_id,age\n007,30\n",
            ".DS_Store": "",
        }
    )
    done = cli("wearables", folder, "--out", out := tmp_path / "study")
    assert done.status == 3
    assert all(name in done.err for name in ("half/steps.json", "cut.zip", "empty", "other.tgz"))
    assert len(pd.read_csv(out / "failures.csv")) == 4
    assert list(Study(out).read(schemas.HEART_RATE)["person_id"]) == ["007", "half"]
    assert list(Study(out).read(schemas.DAILY)["person_id"]) == ["=cmd"]
    assert "'=cmd" in (out / "daily.csv").read_text()
    assert {path.name: path.stat().st_mode & 0o777 for path in out.glob("[!.]*")} == dict.fromkeys(
        ["heart_rate.parquet", "steps.parquet", "daily.csv", "devices.csv", "failures.csv"], 0o600
    )


def test_when_nothing_can_be_read_earlier_results_stay(save, cli, tmp_path):
    out = tmp_path / "study"
    assert cli("wearables", save({"a/steps.csv": STEPS}), "--out", out).status == 0
    before = {path: path.read_bytes() for path in out.iterdir()}
    done = cli("wearables", save(IN_UTC, "takeout.zip"), "--person", "a", "--out", out)
    assert (done.status, "--timezone" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_written_tables_equal_those_in_memory_even_inside_the_export_folder(save, monkeypatch):
    monkeypatch.setattr(study_tables, "BATCH_ROWS", 2)
    folder = save({f"{name}/steps.csv": STEPS for name in ("a", "b,c", "d", "e", "NA")})
    expected = wearables(folder)
    for _ in range(2):
        written = wearables(folder, out=folder / "study")
        for name in ("people", "heart_rate", "steps", "daily"):
            pd.testing.assert_frame_equal(getattr(written, name), getattr(expected, name))


@pytest.mark.parametrize("inner", ["", "Takeout", "Takeout/Fitbit", "Takeout/Fitbit/Global Export Data"])
def test_the_parts_of_one_export_are_not_taken_for_people(save, inner):
    variability = (
        "Takeout/Fitbit/Heart Rate Variability/Daily Heart Rate Variability Summary - 2021-01-01.csv"
    )
    folder = save({**IN_UTC, variability: "timestamp,rmssd\n2021-01-01,40\n"})
    with pytest.raises(InputError, match="--person"):
        wearables(folder / inner, timezone="UTC")


def test_person_picks_one_from_a_table_of_many(save):
    table = save({"t.csv": "person_id,date,steps\n1,2021-01-01,10\n2,2021-01-01,20\n"})
    assert list(wearables(table, person="2").daily["steps"]) == [20]
    with pytest.raises(InputError, match="2 people, and none is '3'"):
        wearables(table, person="3")


def takeout(bpm):
    return [{"dateTime": "01/01/21 12:00:05", "value": {"bpm": bpm}}]


def rates(bpm):
    return RATES.replace(",60", f",{bpm}")


def garmin(bpm):
    start = {"startTimeInSeconds": 1609459200, "startTimeOffsetInSeconds": 0, "calendarDate": "2021-01-01"}
    return {"dailies": [{"summaryId": "a", **start, "timeOffsetHeartRateSamples": {"15": bpm}}]}


LAYOUTS = [
    ("{}/Takeout/Fitbit/Global Export Data/heart_rate-2021-01-01.json", takeout),
    ("Fitbit/{}/heart_rate-2021-01-01.json", takeout),
    ("{}/hr.csv", rates),
    ("{}_hr.csv", rates),
    ("{}/dailies.json", garmin),
]


@pytest.mark.parametrize(("place", "content"), [*LAYOUTS, ("{}.csv", rates)])
@pytest.mark.parametrize(("people", "name"), [(("P01", "P02"), "all"), (("ann", "bob"), "all.zip")])
def test_person_picks_one_from_the_exports_of_many(save, place, content, people, name):
    export = save({place.format(who): content(bpm) for who, bpm in zip(people, (50, 90), strict=True)}, name)
    found = wearables(export, person=people[1], timezone="UTC").heart_rate
    assert found[["person_id", "bpm"]].to_numpy().tolist() == [[people[1], 90]]


@pytest.mark.parametrize(("place", "content"), LAYOUTS)
@pytest.mark.parametrize("people", [("ann", "bob"), ("2019", "2020"), ("april", "may")])
def test_readings_that_disagree_are_two_people(save, place, content, people):
    export = save(
        {f"siteA/{place.format(who)}": content(bpm) for who, bpm in zip(people, (60, 64), strict=True)}
    )
    found = wearables(export, timezone="UTC").heart_rate
    assert found[["person_id", "bpm"]].to_numpy().tolist() == [[people[0], 60], [people[1], 64]]
    with pytest.raises(InputError, match=r"(two|2) people"):
        wearables(export, person="carl", timezone="UTC")


def series(start, bpm, second=0):
    times = pd.date_range(start, periods=30, freq="min") + pd.Timedelta(seconds=second)
    return pd.DataFrame({"datetime": times, "heartrate": bpm}).to_csv(index=False)


@pytest.mark.parametrize(
    ("files", "people"),
    [
        ({"s/P01/hr.csv": series("2021", 60), "s/P02/hr.csv": series("2022", 60)}, ["P01", "P02"]),
        ({"hr/P01.csv": RATES, "hr/P02.csv": RATES, "walks/P01.csv": STEPS}, ["P01", "P02"]),
        ({"ann/spring/hr.csv": series("2021", 60), "ann/after moving/hr.csv": series("2022", 90)}, ["ann"]),
        ({"ann/first/hr.csv": series("2021", 60), "ann/again/hr.csv": series("2021", 60)}, ["ann"]),
        ({"ann/Apple Watch/hr.csv": series("2021", 60), "ann/garmin/hr.csv": series("2021", 63)}, ["ann"]),
        ({"s/a/hr.csv": series("2021", 60), "s/b/hr.csv": series("2021", 75, second=20)}, ["a", "b"]),
        (
            {f"{site}/{who}/hr.csv": series("2021", 60 + 9 * who) for site in "st" for who in (1, 2)},
            ["s/1", "s/2", "t/1", "t/2"],
        ),
    ],
)
def test_who_is_found(save, files, people):
    tables = wearables(save(files))
    assert (list(tables.people["person_id"]), tables.problems) == (people, [])


def test_files_side_by_side_that_disagree_cost_that_person(save):
    tables = wearables(save({"P01/a.csv": rates(60), "P01/b.csv": rates(90), "P02/hr.csv": RATES}))
    assert list(tables.people["person_id"]) == ["P02"]
    assert "two people's" in tables.problems[0]


@pytest.mark.parametrize("people", [("P110465", "P355472"), ("ann", "bob")])
def test_myphds_zip_has_a_folder_for_each_person(save, people):
    apple = "\ndevice,datetime,heartrate\nHK Apple Watch,2027-01-26 14:00:14,70\n"
    files = {
        f"Wearables/{people[0]}/Orig_Fitbit_HR.csv": series("2025", 60),
        f"Wearables/{people[0]}/Orig_Fitbit_ST.csv": STEPS,
        f"Wearables/{people[1]}/Orig_NonFitbit_HR.csv": apple,
    }
    found = wearables(save(files, "Wearables.zip")).people
    assert found[["person_id", "device", "heart_rate_rows", "step_rows"]].to_numpy().tolist() == [
        [people[0], "fitbit", 30, 1],
        [people[1], "apple", 1, 0],
    ]


def test_a_file_among_several_peoples_is_nobodys(save):
    tables = wearables(save({"P01/hr.csv": RATES, "P02/hr.csv": RATES, "steps.csv": STEPS}), person="P02")
    assert (len(tables.heart_rate), len(tables.steps)) == (1, 0)
    assert "doesn't say whose" in tables.problems[0]


def test_adding_people_one_by_one_gives_the_study_of_them_all(save, cli, tmp_path):
    names = ["m", "=z", "007", "NA"]
    folder = save(
        {f"{who}/{file}": text for who in names for file, text in (("hr.csv", RATES), ("st.csv", STEPS))}
    )
    wearables(folder, out=tmp_path / "whole")
    for who in [*names, "m"]:
        assert cli("wearables", folder / who, "--person", who, "--out", tmp_path / "added").status == 0
    for name in ("daily.csv", "devices.csv"):
        assert (tmp_path / "added" / name).read_text() == (tmp_path / "whole" / name).read_text()
    for name in ("heart_rate.parquet", "steps.parquet"):
        pd.testing.assert_frame_equal(*(pd.read_parquet(tmp_path / out / name) for out in ("added", "whole")))


def test_a_persons_next_export_replaces_only_its_own_days(save, tmp_path):
    first = {"a_hr.csv": series("2021-01-01", 60), "b_hr.csv": series("2021-01-02", 61), "steps.csv": STEPS}
    wearables(save(first, "first"), person="p", out=(out := tmp_path / "study"))
    wearables(save({"hr.csv": series("2021-01-02 09:00", 70)}, "second"), person="p", out=out)
    assert list(Study(out).read(schemas.HEART_RATE)["bpm"]) == [60] * 30 + [70] * 30
    assert pd.read_csv(out / "devices.csv").iloc[0, 2:].tolist() == ["2021-01-01", "2021-01-02", 60, 1, 1]


@pytest.mark.parametrize(
    ("export", "message"),
    [
        ({"hr.csv": "user,datetime,heartrate\nP01,2021-01-01 12:00:05,60\n"}, "none is 'P02'"),
        ({"P01_hr.csv": RATES}, "none is 'P02'"),
        ({"P01/hr.csv": RATES}, "none is 'P02'"),
    ],
)
def test_person_takes_nobody_elses_readings(save, export, message):
    with pytest.raises(InputError, match=message):
        wearables(save(export), person="P02")


@pytest.mark.parametrize(
    "folders",
    [("2021/01", "2021/02"), ("Apple Watch", "fitbit_2021-03"), ("Takeout/a", "Takeout 2/b"), (".", "extra")],
)
def test_one_persons_folders_are_joined(save, folders):
    export = save({f"ann/{folders[0]}/hr.csv": RATES, f"ann/{folders[1]}/steps.csv": STEPS})
    for tables in (wearables(export), wearables(export / "ann", person="ann")):
        assert tables.people[["person_id", "heart_rate_rows", "step_rows"]].to_numpy().tolist() == [
            ["ann", 1, 1]
        ]


def test_each_person_may_have_their_own_zone(save):
    save(IN_UTC, "all/a.zip")
    folder = save(IN_UTC, "all/b/takeout-20210102T000000Z-001.zip").parents[1]
    zones = pd.DataFrame({"person_id": ["b"], "timezone": ["Asia/Kolkata"]})
    steps = wearables(folder, timezone="America/Denver", timezones=zones).steps
    assert list(steps["time"].dt.strftime("%H:%M")) == ["05:00", "17:30"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "Europe/Londn"}, "Europe/London'"),
        ({"timezone": ""}, "not a time zone"),
        ({"person": " "}, "blank"),
    ],
)
def test_bad_options(save, options, message):
    with pytest.raises(InputError, match=message):
        wearables(save({"a/hr.csv": RATES}), **options)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (files, "MAX_FILES", "files, the limit"),
        (files, "MAX_UNPACKED_BYTES", "50 GB, the limit"),
        (json_files, "MAX_JSON_BYTES", "128 MB, the limit"),
        (exports, "MAX_PERSON_READINGS", "readings of one person, the limit"),
    ],
)
def test_limits(read, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 0)
    with pytest.raises(InputError, match=message):
        read(IN_UTC, "takeout.zip", timezone="UTC")


def test_a_zip_that_swells_is_refused_unopened(read, monkeypatch):
    monkeypatch.setattr("longcast._core.tables.cells.ALWAYS_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="400 times its size"):
        read({"export.xml": b" " * (2 << 20)}, "export.zip")


def test_a_zip_in_a_zip_and_an_unusual_method_get_a_remedy(read, save, tmp_path):
    with pytest.raises(InputError, match=r"inner\.zip is an archive.*Unpack"):
        read({"inner.zip": save({"hr.csv": RATES}, "inner.zip").read_bytes()}, "outer.zip")
    with zipfile.ZipFile(tmp_path / "b.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("hr.csv", RATES)
    with pytest.raises(InputError, match="unusual method"):
        wearables(tmp_path / "b.zip", person="p")


def test_names_in_a_zip_write_nothing_outside_the_output(save, tmp_path):
    export = save({"../../hr.csv": RATES}, "in/export.zip")
    assert len(wearables(export, person="p", out=tmp_path / "study").heart_rate) == 1
    assert not list(tmp_path.rglob("hr.csv"))


def test_memory_does_not_grow_with_people(save, tmp_path, monkeypatch):
    monkeypatch.setattr(study_tables, "BATCH_ROWS", 5_000)
    table = pd.DataFrame(
        {"datetime": pd.date_range("2021", periods=20_000, freq="5s"), "heartrate": 60}
    ).to_parquet()

    def peak(people):
        folder = save({f"{person}_hr.parquet": table for person in range(people)}, f"of{people}")
        tracemalloc.start()
        wearables(folder, out=tmp_path / "study", jobs=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(2) * 1.3 > peak(20)


def test_person_gives_a_tables_only_wearer_the_studys_own_name(save):
    table = save({"hr.csv": "user,datetime,heartrate\nP355472,2021-01-01 12:00:05,60\n"})
    assert list(wearables(table, person="P02").heart_rate["person_id"]) == ["P02"]
