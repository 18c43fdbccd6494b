"""The network in torch, and its loss. forecasting/network/layers.py runs the same in numpy."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from longcast._forecasting.network.distribution import MIDDLE, SCORES
from longcast._forecasting.network.layers import OUTPUTS

WIDTH, BLOCKS, STEP_WIDTH, STEP_BLOCKS = 160, 3, 64, 2
LEVELS = torch.special.ndtr(torch.as_tensor(SCORES))
# The weighted interval score counts all levels alike, so a score counts by the levels that it stands for.
LEVEL_WEIGHTS = torch.exp(-(torch.as_tensor(SCORES) ** 2) / 2) + 0.15
PATHS_WEIGHT = 0.3


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner, self.outer = nn.Linear(width, 2 * width), nn.Linear(width, width)

    def forward(self, state: Tensor) -> Tensor:
        return state + self.outer(functional.glu(self.inner(functional.layer_norm(state, state.shape[-1:]))))


class Network(nn.Module):
    def __init__(self, features: int, step_features: int) -> None:
        super().__init__()
        self.past, self.step = nn.Linear(features, WIDTH), nn.Linear(step_features, STEP_WIDTH)
        self.encoder = nn.Sequential(*(Block(WIDTH) for _ in range(BLOCKS)))
        self.bridge = nn.Linear(WIDTH, STEP_WIDTH)
        self.decoder = nn.Sequential(*(Block(STEP_WIDTH) for _ in range(STEP_BLOCKS)))
        self.last = nn.Linear(STEP_WIDTH, sum(OUTPUTS))
        self.last.weight.data *= 0.1

    def forward(
        self, overall: Tensor, by_step: Tensor, guesses: Tensor, scale: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the quantiles, as changes from the recent level, and the loadings."""
        past = functional.layer_norm(self.encoder(self.past(overall)), (WIDTH,))
        outputs = self.last(self.decoder(self.step(by_step) + self.bridge(past)[:, None]))
        trust, shift, width, gaps, loadings = outputs.split(OUTPUTS, dim=2)
        scale = scale[:, None, None]
        centre = scale * shift + (trust * guesses).sum(2, keepdim=True)
        knots = functional.pad((scale * (width + gaps).clamp(max=6).exp()).cumsum(2), (1, 0))
        loadings = loadings * (1 + loadings.square().sum(2, keepdim=True)).rsqrt()
        return centre + knots - knots[..., MIDDLE, None], loadings


def _quantile_loss(quantiles: Tensor, outcomes: Tensor, weights: Tensor) -> Tensor:
    errors = outcomes[..., None] - quantiles
    slopes = (LEVELS - (errors < 0).float()) * LEVEL_WEIGHTS
    return ((errors * slopes).sum(2) * weights).mean()


def _paths_loss(quantiles: Tensor, loadings: Tensor, outcomes: Tensor, weights: Tensor) -> Tensor:
    """Return how unlikely each pair of an example's outcomes is, given where each fell among its quantiles."""
    with torch.no_grad():
        below = ((quantiles < outcomes[..., None]).sum(2, keepdim=True) - 1).clamp(0, len(SCORES) - 2)
        lower, upper = quantiles.gather(2, below), quantiles.gather(2, below + 1)
        places = below + (outcomes[..., None] - lower) / (upper - lower + 1e-6)
        scores = ((places - MIDDLE) * float(SCORES[1] - SCORES[0])).clamp(-3, 3)
        known = (weights > 0).float()
        pairs = (known[:, :, None] * known[:, None]).triu(1)
    correlation = 0.99 * loadings @ loadings.mT
    left = 1 - correlation.square()
    return ((left.log() + (scores - correlation * scores.mT).square() / left) * pairs).mean()


def loss_of(network: Network, *batch: Tensor) -> Tensor:
    *inputs, outcomes, weights = batch
    quantiles, loadings = network(*inputs)
    paths = _paths_loss(quantiles, loadings, outcomes, weights)
    return _quantile_loss(quantiles, outcomes, weights) + PATHS_WEIGHT * paths
