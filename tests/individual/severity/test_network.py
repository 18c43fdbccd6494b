import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from longcast._core.errors import InputError
from longcast._individual.learning.splits import Split
from longcast._individual.severity.backbone import load_backbone
from longcast._individual.severity.network import GatedNetwork, info_nce
from longcast._individual.severity.saliency import term_gates
from longcast._individual.severity.task import TrainingTask
from longcast._individual.severity.training import fit_network, reader, run_network


def test_info_nce_is_the_papers_equation():
    torch.manual_seed(0)
    mixed, whole = torch.randn(3, 5, 4), torch.randn(5, 4)
    total = 0
    for j, i in np.ndindex(3, 5):
        weights = [torch.cosine_similarity(mixed[j, i], other, dim=0).exp() for other in whole]
        total -= torch.log(weights[i] / sum(weights))
    assert info_nce(mixed, whole).item() == pytest.approx(total.item() / 15, rel=1e-5)


def test_the_branches_share_out_each_token_and_ignore_padding():
    torch.manual_seed(0)
    network, states = GatedNetwork(4), [torch.randn(2, 4), torch.randn(9, 4)]
    network.state_mean += 1
    confounder, causal, gates = network.split(states)
    torch.testing.assert_close(confounder[0] + causal[0], (states[0] - 1).sum(dim=0))
    torch.testing.assert_close(causal[0], gates[0, :2] @ (states[0] - 1))


def test_the_gates_find_the_token_that_holds_the_score():
    random = np.random.default_rng(0)
    states, scores = random.normal(size=(500, 6, 16)), random.normal(10, 4, 500)
    states[:, 2, :8], states[:, 2, 8:] = (scores[:, None] - 10) / 4, 3
    rows, tensors = np.arange(500), list(torch.tensor(states, dtype=torch.float16))
    network = fit_network(tensors, TrainingTask(scores, Split(rows[:350], rows[350:400]), "cal", seed=0))
    predicted, gates = run_network(network, reader(tensors), rows[400:])
    by_position = np.mean(gates, axis=0)
    assert by_position[2] > 2 * np.delete(by_position, 2).max()
    assert np.mean((predicted - scores[400:]) ** 2) < 0.4 * scores.var()


def test_a_words_gate_is_the_mean_of_its_pieces():
    spans, gates = np.array([[0, 0], [0, 3], [3, 9], [9, 10], [10, 14]]), np.array([1, 0.2, 0.4, 1, 0.9])
    words = term_gates(["menopause, fog"], [spans], [gates])
    assert dict(words[["token", "saliency"]].values) == pytest.approx({"menopause": 0.3, "fog": 0.9})


def test_states_do_not_depend_on_the_batch(backbone):
    loaded = load_backbone(str(backbone))
    together = loaded.states(["brain fog", "fatigue thirst chest pain 4", "brain fog"])
    assert [len(states) for states in together] == [2, 5, 2]
    torch.testing.assert_close(together[0], loaded.states(["brain fog"])[0], atol=0.03, rtol=0.03)
    with pytest.raises(InputError, match="600 tokens"):
        loaded.states(["fog " * 600])


def test_a_backbone_with_missing_weights_is_refused(backbone, tmp_path):
    folder = shutil.copytree(backbone, tmp_path / "partial")
    weights = load_file(folder / "model.safetensors")
    del weights["embed_tokens.weight"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="weights are missing"):
        load_backbone(str(folder))
