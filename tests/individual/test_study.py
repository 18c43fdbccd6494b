import numpy as np
import pandas as pd
import pytest

from longcast._core import schemas
from longcast._core.errors import InputError
from longcast._individual import study as study_module
from longcast._individual.study import Study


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
