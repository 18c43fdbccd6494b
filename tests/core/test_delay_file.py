import json
from dataclasses import replace
from datetime import date

import pytest

from longcast._core.delay import Delay, StratumDelay, published_delay, read_delay, write_delay
from longcast._core.errors import InputError

BY_HAND = {"shape": 1.5, "scale": 3, "share": 0.1, "earliest": 0, "latest": 12}


def test_a_delay_survives_its_file(tmp_path):
    delay = replace(
        published_delay(),
        data_through=date(2022, 6, 30),
        intervals={"share": (0.2, 0.3)},
        stratum_delays={"sex": {"female": StratumDelay(1.4, 6.0, {"scale": (5.0, 7.0)})}},
    )
    write_delay(delay, tmp_path / "delay.json")
    assert read_delay(tmp_path / "delay.json") == delay


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format version 2.*Upgrade"),
        ({"share": 22}, "'share' is 22"),
        ({"share": float("nan")}, "'share' is nan"),
        ({"strata": {"sex": {"male": -1}}}, "'strata.sex.male'"),
        ({"shape": "steep"}, "'shape': input should be a valid number"),
        ({"scale": 0}, "'scale' is 0"),
        ({"latest": 364}, "months"),
        ({"scale": 0.001, "earliest": 1}, "no diagnosis between"),
        ({"data_trough": "2022-01-01"}, "Did you mean 'data_through'"),
    ],
)
def test_a_faulty_value_is_named(tmp_path, change, message):
    (tmp_path / "delay.json").write_text(json.dumps(BY_HAND | change))
    with pytest.raises(InputError, match=message):
        read_delay(tmp_path / "delay.json")


@pytest.mark.parametrize("content", [b"", b"[]", b"date,count", b"\xff\x00\xfe", b"{}"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "delay.json").write_bytes(content)
    with pytest.raises(InputError, match="longcast cohort"):
        read_delay(tmp_path / "delay.json")


@pytest.mark.parametrize("change", [{"share": 22}, {"shape": -1}, {"earliest": 28, "latest": 364}])
def test_an_impossible_delay_is_refused_in_python_too(change):
    with pytest.raises(InputError, match=next(iter(change))):
        Delay(**BY_HAND | change)
