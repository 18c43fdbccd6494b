import json
from datetime import date

import numpy as np
import pytest

from longcast._core.errors import InputError
from longcast._individual.saved import SavedModel, load_model


@pytest.fixture
def folder(tmp_path):
    arrays, files = {"weights": np.arange(3.0)}, {"trees.json": b"{}"}
    SavedModel("risk", "5 people", date(2022, 3, 4), True, {"cut": 0.3}, arrays, files).write(tmp_path)
    return tmp_path


def test_a_model_comes_back_as_saved(folder):
    model = load_model(folder, "risk")
    assert (model.trained_on, model.data_through, model.simulated) == ("5 people", date(2022, 3, 4), True)
    assert (model.details, model.files) == ({"cut": 0.3}, {"trees.json": b"{}"})
    assert model.arrays["weights"].tolist() == [0, 1, 2]


def test_a_newer_format_is_refused(folder):
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps({**manifest, "format_version": 2}))
    with pytest.raises(InputError, match="Upgrade Longcast"):
        load_model(folder, "risk")


def test_another_kind_is_refused(folder):
    with pytest.raises(InputError, match="holds a risk model"):
        load_model(folder, "triage")


@pytest.mark.parametrize("name", ["model.json", "model.npz", "trees.json"])
def test_a_damaged_file_is_refused(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-2])
    with pytest.raises(InputError, match="damaged"):
        load_model(folder, "risk")


def test_objects_are_never_pickled(tmp_path):
    with pytest.raises(ValueError, match="allow_pickle"):
        SavedModel("risk", "", None, arrays={"objects": np.array([{}])}).write(tmp_path)


@pytest.mark.parametrize(("kind", "held"), [("risk", "triage"), ("triage", "severity"), ("severity", "risk")])
def test_training_spares_another_commands_model(cli, tmp_path, kind, held):
    SavedModel(held, "3 people", None).write(tmp_path)
    finished = cli(kind, "train", tmp_path, "--out", tmp_path)
    assert finished.status == 2 and f"holds a {held} model" in finished.err
    assert load_model(tmp_path, held).trained_on == "3 people"


def test_a_model_may_be_named_by_its_manifest(tmp_path):
    SavedModel("risk", "3 people", None).write(tmp_path)
    assert load_model(tmp_path / "model.json", "risk").trained_on == "3 people"
    with pytest.raises(InputError, match="does not exist"):
        load_model(tmp_path / "typo", "risk")
