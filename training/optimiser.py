"""Muon (Jordan et al., 2024): momentum, made orthogonal. torch's own needs bfloat16, which most CPUs emulate."""

import torch
from torch import Tensor

from training.network import Network

MOMENTUM, DECAY = 0.9, 0.05


def _orthogonal(matrix: Tensor) -> Tensor:
    """Return `matrix` with all singular values near 1, by Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix


class Optimiser:
    """Muon for the hidden matrices, and Adam for the biases and the last layer."""

    def __init__(self, network: Network) -> None:
        self.network = network
        hidden = [part for part in network.parameters() if part.ndim == 2 and part is not network.last.weight]
        self.momenta = {matrix: torch.zeros_like(matrix) for matrix in hidden}
        rest = [part for part in network.parameters() if part not in self.momenta]
        self.adam = torch.optim.AdamW(rest, betas=(0.9, 0.98), fused=True)

    def step(self, loss: Tensor, rate: float) -> None:
        self.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1)
        self.adam.param_groups[0]["lr"] = rate / 2
        self.adam.step()
        with torch.no_grad():
            for matrix, momentum in self.momenta.items():
                momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                update = _orthogonal(matrix.grad.lerp(momentum, MOMENTUM))
                matrix.mul_(1 - rate * DECAY).sub_(update, alpha=rate * 0.2 * max(matrix.shape) ** 0.5)
