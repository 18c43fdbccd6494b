"""A batch of networks with one hidden layer. Importing this imports torch.

They have a few dozen weights, so Levenberg–Marquardt trains them in tens of steps. It reaches the same loss
about ten times as fast as torch's L-BFGS or Adam.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

STEPS = 16
STARTING_RANGE = 0.7


@contextmanager
def one_thread() -> Iterator[None]:
    """On tensors this small, threads only wait for each other, and could change the last digits."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _with_bias(values: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.pad(values, (0, 1), value=1.0)


@dataclass(frozen=True)
class Networks:
    weights: torch.Tensor  # network × (each hidden unit's weights and bias, then the output's)
    hidden: int

    @cached_property
    def layers(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Network × unit × (inputs and bias), and network × (units and bias)."""
        split = -self.hidden - 1
        return self.weights[:, :split].unflatten(1, (self.hidden, -1)), self.weights[:, split:]

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Network × row outputs, and their derivatives by each weight. `inputs` end with a column of ones."""
        first, second = self.layers
        active = torch.tanh(inputs @ first.mT)
        slopes = (1 - active * active) * second[:, None, :-1]
        active = _with_bias(active)
        jacobian = torch.cat([(slopes[..., None] * inputs[:, None]).flatten(2), active], dim=2)
        return (active * second[:, None]).sum(dim=2), jacobian

    def penalties(self, decay: float) -> torch.Tensor:
        """By weight. The output's bias is free, so that decay does not shift the level."""
        return torch.tensor([decay] * (self.weights.shape[1] - 1) + [0.0], dtype=self.weights.dtype)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """The networks' mean for each row, computed as one wide network."""
        first, second = (layer.float() for layer in self.layers)
        active = torch.tanh_(_with_bias(torch.from_numpy(inputs).float()) @ first.flatten(0, 1).T)
        total = active @ second[:, :-1].flatten() + second[:, -1].sum()
        return np.asarray(total.numpy(), float) / len(second)

    def leverage(self, inputs: np.ndarray, decay: float) -> np.ndarray:
        """How far each training row pulls its own fit, from 0 to 1. The sum counts the weights in effect."""
        _, jacobian = self.forward(_with_bias(torch.from_numpy(inputs)))
        curvature = jacobian.mT @ jacobian + torch.diag(self.penalties(decay))
        pulls = (jacobian.mT * torch.linalg.solve(curvature, jacobian.mT)).sum(dim=1)
        return np.asarray(pulls.mean(dim=0).numpy())


@torch.inference_mode()
def train(
    inputs: np.ndarray,
    outputs: np.ndarray,
    hidden: int,
    count: int,
    decay: float,
    random: np.random.Generator,
) -> Networks:
    """Minimise each network's squared errors plus `decay` times its squared weights."""
    rows, wanted = _with_bias(torch.from_numpy(inputs)), torch.from_numpy(outputs)
    shape = (count, hidden * (rows.shape[1] + 1) + 1)
    weights = torch.from_numpy(random.uniform(-STARTING_RANGE, STARTING_RANGE, shape))
    penalties = Networks(weights, hidden).penalties(decay)

    def state(weights: torch.Tensor) -> list[torch.Tensor]:
        fitted, jacobian = Networks(weights, hidden).forward(rows)
        errors = wanted - fitted
        loss = (errors * errors).sum(dim=1) + (weights * weights) @ penalties
        downhill = (errors[:, None] @ jacobian)[:, 0] - penalties * weights
        return [loss, weights, downhill, jacobian.mT @ jacobian]

    best, damping = state(weights), torch.ones(count, 1, dtype=weights.dtype)
    for _ in range(STEPS):
        loss, weights, downhill, curvature = best
        tried = state(
            weights + torch.linalg.solve(curvature + torch.diag_embed(penalties + damping), downhill)
        )
        better = tried[0] < loss
        best = [
            torch.where(better.view(-1, *[1] * (new.ndim - 1)), new, old)
            for new, old in zip(tried, best, strict=True)
        ]
        damping *= torch.where(better, 0.4, 4.0)[:, None]
    return Networks(best[1], hidden)
