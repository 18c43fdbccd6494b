"""An output replaces only what Longcast wrote, and never leaves two runs mixed."""

import json
import os
import shutil
from itertools import count
from pathlib import Path

import pytest

from longcast import InputError
from longcast.output.folder import output_folder


def write(out, files, writer="forecast", **options):
    with output_folder(out, writer=writer, **options) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def content(out):
    files = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
    return {str(name): (out / name).read_text() for name in files if not str(name).startswith(".")}


OLD = {"a.csv": "old", "report.html": "old", "z/extra.csv": "old"}
NEW = {"a.csv": "new", "b.csv": "new", "report.html": "new"}


def test_a_rerun_replaces_its_own_files_and_clears_those_it_no_longer_has(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, {"counts.csv": "another command's"}, writer="cohort")
    write(tmp_path, OLD)
    write(tmp_path, NEW)
    assert content(tmp_path) == NEW | {"notes.txt": "mine", "counts.csv": "another command's"}


@pytest.mark.parametrize("name", ["a.csv", "b.csv"], ids=["edited", "the user's own"])
def test_a_file_that_is_not_ours_stops_the_writing(tmp_path, name):
    write(tmp_path, OLD)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"would replace {name}"):
        write(tmp_path, NEW)
    assert content(tmp_path) == OLD | {name: "mine"}


def test_neither_an_edited_file_nor_an_input_is_cleared_away(tmp_path):
    write(tmp_path, OLD | {"delay.json": "old"})
    (tmp_path / "z/extra.csv").write_text("mine")
    write(tmp_path, NEW, inputs=[tmp_path / "delay.json"])
    assert content(tmp_path) == NEW | {"z/extra.csv": "mine", "delay.json": "old"}


def test_a_manifest_has_no_say_outside_its_folder(tmp_path):
    write(tmp_path, OLD)
    listed = json.loads((tmp_path / ".longcast-files.json").read_text())
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/.longcast-files.json").write_text(json.dumps({"../a.csv": listed["a.csv"]}))
    write(tmp_path / "inner", NEW)
    assert (tmp_path / "a.csv").read_text() == "old"


def test_a_stop_at_any_rename_mixes_no_runs_and_blocks_no_later_one(tmp_path, monkeypatch):
    rename, finished = Path.replace, False
    for stop_at in count():
        out, killed, renames = tmp_path / f"out{stop_at}", tmp_path / f"killed{stop_at}", count()
        write(out, OLD)

        def interrupted(source, destination, stop_at=stop_at, out=out, killed=killed, renames=renames):
            if next(renames) == stop_at:
                shutil.copytree(out, killed)  # what a kill would leave
                raise KeyboardInterrupt
            return rename(source, destination)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", interrupted)
            try:
                write(out, NEW)
                finished = True
            except KeyboardInterrupt:
                assert content(out) == OLD
        if finished:
            break
        left = content(killed)
        assert len(set(left.values())) <= 1
        assert "report.html" not in left or left == OLD
        write(killed, NEW)
        assert content(killed) == NEW
    assert stop_at > len(OLD) + len(NEW)


@pytest.fixture
def first_release(tmp_path):
    record = {"format_version": 1, "command": "forecast", "optional_files": ["forecast_capacity.csv"]}
    files = {"forecast.csv": "old", "forecast_capacity.csv": "old", "counts.csv": "mine"}
    files |= {
        "report.html": "<footer>Made with Longcast 0.1.0.</footer>",
        "run.json": json.dumps(record, indent=2),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_folder_of_the_first_release_counts_as_ours(first_release):
    new = dict.fromkeys(["forecast.csv", "report.html", "run.json"], "new")
    with pytest.raises(InputError, match=r"counts\.csv"):
        write(first_release, {"counts.csv": "new"}, writer="CohortResult")
    write(first_release, new, writer="ForecastResult")
    assert content(first_release) == new | {"counts.csv": "mine"}


def test_a_file_of_the_first_release_that_was_edited_later_does_not(first_release):
    later = (first_release / "run.json").stat().st_mtime + 3600
    os.utime(first_release / "forecast.csv", (later, later))
    with pytest.raises(InputError, match=r"forecast\.csv"):
        write(first_release, {"forecast.csv": "new"}, writer="ForecastResult")
