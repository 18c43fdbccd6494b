"""Fitting the network: on frozen token states, and then with the backbone if that is asked for."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from longcast._individual.severity.backbone import Backbone
from longcast._individual.severity.network import GatedNetwork
from longcast._individual.severity.task import TrainingTask

Reader = Callable[[np.ndarray], Sequence[Tensor]]  # the token states of these rows

WEIGHT_DECAY = 0.1
ROWS_TO_STANDARDISE = 256


@dataclass(frozen=True)
class TrainingSchedule:
    batch: int
    epochs: int  # at most
    patience: int  # epochs without a better held-back error
    rate: float
    backbone_rate: float = 0.0


FROZEN = TrainingSchedule(batch=32, epochs=40, patience=6, rate=1e-3)
FINE_TUNING = TrainingSchedule(batch=16, epochs=5, patience=2, rate=1e-4, backbone_rate=1e-5)


@contextmanager
def _seeded(task: TrainingTask) -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(task.seed)
        yield


def _batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Deal rows into batches of even size, since batch normalisation can't train on a last batch of one."""
    return np.array_split(rows, -(-len(rows) // size))


def reader(states: Sequence[Tensor]) -> Reader:
    return lambda rows: [states[row] for row in rows]


@torch.no_grad()
def run_network(network: GatedNetwork, read: Reader, rows: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the predicted scores of these rows, and the causal gates of their tokens."""
    network.eval()
    scores, gates = [], []
    for batch in _batches(rows, FROZEN.batch):
        states = read(batch)
        predicted, padded = network(states)
        scores.append(predicted.cpu().numpy())
        gates += [row[: len(own)] for row, own in zip(padded.cpu().numpy(), states, strict=True)]
    return np.concatenate(scores).astype(float), gates


def fit_network(states: Sequence[Tensor], task: TrainingTask) -> GatedNetwork:
    read, train = reader(states), task.split.train
    with _seeded(task):
        network = GatedNetwork(states[0].shape[1])
        sample = task.random("standardising").permutation(train)[:ROWS_TO_STANDARDISE]
        network.standardise_by(read(sample), torch.tensor(task.scores[train], dtype=torch.float32))
        _descend(network, nn.Identity(), read, task, FROZEN)
    return network


def fine_tune(
    network: GatedNetwork, backbone: Backbone, texts: Sequence[str], task: TrainingTask
) -> Backbone:
    """Go on training `network` with a copy of the backbone, which is returned."""
    tuned, tokens = replace(backbone, model=copy.deepcopy(backbone.model)), backbone.tokens(texts)
    with _seeded(task):
        network.to(tuned.model.device)
        _descend(
            network, tuned.model, lambda rows: tuned.read([tokens[row] for row in rows]), task, FINE_TUNING
        )
    network.cpu()
    return tuned


def _descend(
    network: GatedNetwork, encoder: nn.Module, read: Reader, task: TrainingTask, schedule: TrainingSchedule
) -> None:
    """Train both modules, and leave them with the weights that did best on the held-back rows, the first included."""
    both = nn.ModuleList([network, encoder])
    groups = [
        {"params": network.parameters()},
        {"params": encoder.parameters(), "lr": schedule.backbone_rate},
    ]
    optimiser = torch.optim.AdamW(groups, schedule.rate, weight_decay=WEIGHT_DECAY, fused=True)
    scores, (train, held_back) = torch.tensor(task.scores, dtype=torch.float32), task.split
    best_error, best_epoch, best_weights = np.inf, 0, {}
    for epoch in range(schedule.epochs + 1):
        both.eval()
        error = np.mean((run_network(network, read, held_back)[0] - task.scores[held_back]) ** 2)
        if error < best_error:
            best_error, best_epoch = error, epoch
            best_weights = {name: value.to("cpu", copy=True) for name, value in both.state_dict().items()}
        if epoch == min(best_epoch + schedule.patience, schedule.epochs):
            break
        both.train()
        for batch in _batches(task.random(f"epoch {epoch}").permutation(train), schedule.batch):
            network.loss(read(batch), scores[batch], task.objective).backward()
            optimiser.step()
            optimiser.zero_grad()
    both.load_state_dict(best_weights)
