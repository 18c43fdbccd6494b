import re
from dataclasses import fields

from longcast.options.forecast import ForecastSettings


def test_help_starts_with_the_main_things_and_loses_nothing(cli):
    options = re.findall(r"^  --([a-z-]+)", cli("forecast", "--help").out, re.MULTILINE)
    expected = {key.name.replace("_", "-") for key in fields(ForecastSettings)} - {"variants"}
    assert options[:3] == ["out", "target", "driver"]
    assert sorted(options) == sorted({*expected, "out", "config", "help"})

    commands = re.findall(r"^  ([a-z]+)  ", cli("--help").out, re.MULTILINE)
    assert commands[:4] == ["demo", "forecast", "init", "run"]
    assert {"backtest", "cohort", "risk", "triage"} < set(commands)
