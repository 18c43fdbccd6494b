import numpy as np
import pandas as pd
import pytest

from longcast import wearables
from longcast._core import schemas
from longcast._core.errors import InputError
from longcast._individual import study as study_module
from longcast._individual.risk.windows import resting
from longcast._individual.severity.index import INDEXES
from longcast._individual.severity.tables import read_visits
from longcast._individual.study import Readings, Study
from longcast._individual.triage.days import nightly, reported_days


def test_readings_match_a_plain_filter_whatever_the_row_order(tmp_path, monkeypatch):
    monkeypatch.setattr(study_module, "_SPILL_ROWS", 37)
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "bpm": rng.choice([60, 70, 80, np.nan], 500),
            "time": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(1, 90, 500), "min"),
            "person_id": rng.choice(["007", "7", "NA", "stranger"], 500),
        }
    )
    rows.to_csv(tmp_path / "Heart Rate.csv", index=False)
    for source in (tmp_path, {"heart_rate": rows.sample(frac=1, random_state=1)}):
        study = Study(source)
        found = dict(study.readings([schemas.HEART_RATE], ["NA", "007", "7", "silent"]))
        assert list(found) == ["NA", "007", "7", "silent"]
        for person, (heart,) in found.items():
            expected = rows[rows["person_id"] == person].dropna().sort_values(["time", "bpm"])
            np.testing.assert_array_equal(heart.times, expected["time"])
            np.testing.assert_array_equal(heart.values, expected["bpm"])
        assert f"{(rows['person_id'] == 'stranger').sum()} rows" in study.notices.notes[0]


def test_participants_are_one_row_each():
    people = pd.DataFrame({"person_id": ["b", "a", "b"], "long_covid": [1, 0, 1]})
    assert Study({"participants": people}).participants().index.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="rows 1 and 3 are one person"):
        Study({"participants": people.assign(long_covid=[1, 0, 0])}).participants()
    with pytest.raises(InputError, match="no column 'infection_date'"):
        Study({"participants": people}).participants("infection_date")


def test_a_missing_table_is_named_with_its_columns(tmp_path):
    with pytest.raises(InputError, match=r"no steps table .* person_id, time and steps"):
        Study(tmp_path).read(schemas.STEPS)


def test_a_summer_at_an_offset_of_zero_is_refused_as_utc():
    rates = pd.DataFrame({"person_id": ["a"], "time": "2022-07-01 09:00:00+00:00", "bpm": 60})
    with pytest.raises(InputError, match="column 'time': the times are in UTC"):
        list(Study({"heart_rate": rates}).readings([schemas.HEART_RATE], ["a"]))


def test_every_command_takes_the_same_readings_for_possible(tmp_path):
    times = pd.date_range("2022-01-01", periods=4, freq="min")
    heart = Readings(times.to_numpy("datetime64[ms]"), np.array([19.0, 20, 250, 255]))
    pd.DataFrame({"datetime": times, "heartrate": heart.values}).to_csv(tmp_path / "hr.csv", index=False)
    assert list(wearables(tmp_path, person="p").heart_rate["bpm"]) == [20, 250]
    assert list(resting(heart, None).values) == [20, 250]
    assert nightly(heart, Readings(heart.times[:0], heart.values[:0]), 1)[1][0, 0] == 135

    days = pd.date_range("2022-01-01", periods=8)
    daily = pd.DataFrame({"person_id": "p", "date": days, "resting_hr": [22] * 7 + [210]})
    study = Study(
        {"daily": daily, "visits": pd.DataFrame({"person_id": ["p"], "date": "2022-01-09", "pasc_score": 1})}
    )
    assert read_visits(study, INDEXES[2023], {})[0]["resting_hr"].tolist() == [22]
    assert np.nanmax(reported_days(study, *days.to_numpy("datetime64[D]")[[0, -1]]).values) == 22
