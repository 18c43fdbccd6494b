"""One definition of each option serves Python, the command line and run files."""

import inspect
import re
import subprocess
import sys
import typing

import pytest

import longcast
from longcast._core.caller import Caller, called_by, option
from longcast._core.options import Workers
from longcast._core.parallel import parallel_map
from longcast.cli.app import COMMANDS
from longcast.options.common import specs

FUNCTIONS = {name: kind for functions in COMMANDS.values() for name, kind in functions.items()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_and_its_command_have_the_same_documented_options(name, cli):
    function = getattr(longcast, name)
    parameters = inspect.signature(function).parameters
    assert parameters.keys() == typing.get_type_hints(function).keys() - {"return"}
    assert all(re.search(rf"(?m)^    {key}: \w", function.__doc__) for key in parameters)

    flags = re.findall(r"(?m)^  --([a-z-]+)", cli(*name.split("_"), "--help").out)
    keywords = [key for key, one in parameters.items() if one.kind is one.KEYWORD_ONLY]
    typed = [key.replace("_", "-") for key in keywords if specs(FUNCTIONS[name])[key].option.on_command_line]
    assert sorted(flags) == sorted([*typed, "help"])


def test_help_starts_with_the_main_things(cli):
    assert re.findall(r"(?m)^  --([a-z-]+)", cli("forecast", "--help").out)[:3] == ["out", "target", "driver"]
    assert re.findall(r"(?m)^  ([a-z]+)  ", cli("--help").out)[:2] == ["demo", "forecast"]


def test_help_imports_nothing_heavy():
    script = "import sys, longcast.cli.app as cli; cli.build_app(); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"numpy", "pandas", "pydantic", "pyarrow"} & set(imported.stdout.split())


def test_an_error_names_the_flag_keyword_or_key_that_the_caller_used(cli, tmp_path):
    counts, run_file = tmp_path / "counts.csv", tmp_path / "run.toml"
    counts.write_text("date,long_covid\n2022-01,5\n2022-02,7\n")
    run_file.write_text('counts = "counts.csv"\nout = "out"\nnew_counts = "visits"\n')
    assert "Correct --new-counts." in cli("forecast", counts, "--new-counts", "visits", "--out", tmp_path).err
    assert "Correct `new_counts`." in cli("forecast", "--config", run_file).err
    assert "Correct `new_counts`." in cli("run", run_file).err
    with called_by(Caller()), pytest.raises(longcast.InputError, match="Correct `new_counts`"):
        longcast.forecast(counts, new_counts="visits")


@pytest.mark.parametrize(
    ("caller", "spelled"),
    [
        (Caller(on_command_line=True), "--date-order dmy"),
        (Caller(), '`date_order="dmy"`'),
        (Caller(True, frozenset(["date_order"])), '`date_order = "dmy"`'),
    ],
)
def test_a_remedy_is_spelled_for_its_caller(caller, spelled):
    with called_by(caller):
        assert option("date_order", "dmy") == spelled


def test_workers_know_their_caller():
    assert list(parallel_map(option, ["as_of", "gap"], Workers(2), is_long=True)) == ["--as-of", "--gap"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"horizon": "six"}, "--horizon must be a whole number; got 'six'"),
        ({"horizon": 61}, "--horizon is 61. It must be from 1 to 60"),
        ({"slots": float("nan")}, "--slots is nan"),
        ({"changed_risk": [1, 50]}, "--changed-risk is 50"),
        ({"horizon": True}, "not a switch"),
        ({"horizn": 3}, "Did you mean 'horizon'"),
    ],
)
def test_a_bad_value_is_refused_before_any_file_is_read(options, words):
    with pytest.raises(longcast.InputError, match=words):
        longcast.forecast("absent.csv", **options)
