"""Token gates, environment mixing, InfoNCE and three heads."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from longcast._individual.choices import Objective

GATE_WIDTH = 32
HEAD_WIDTH = 128
DROPOUT = 0.7  # a study has about as many people as a state has dimensions
MIXES = 4  # environments drawn for each person
SIDE_WEIGHT = 0.5  # of each loss beside the causal head's


def _head(width: int) -> nn.Module:
    return nn.Sequential(
        nn.BatchNorm1d(width),
        nn.Dropout(DROPOUT),
        nn.Linear(width, HEAD_WIDTH),
        nn.ReLU(),
        nn.BatchNorm1d(HEAD_WIDTH),
        nn.Linear(HEAD_WIDTH, 1),
        nn.Flatten(0),
    )


def info_nce(mixed: Tensor, whole: Tensor) -> Tensor:
    """Return the paper's equation 3. `mixed` is environment by person by width; `whole` is person by width."""
    similarity = functional.normalize(mixed, dim=-1) @ functional.normalize(whole, dim=-1).T
    return -similarity.log_softmax(dim=-1).diagonal(dim1=1, dim2=2).mean()


class GatedNetwork(nn.Module):
    """Token states and scores are standardised inside, by figures from the training rows."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Linear(width, GATE_WIDTH), nn.Tanh(), nn.Linear(GATE_WIDTH, 2))
        self.causal_head, self.confounder_head, self.joint_head = _head(width), _head(width), _head(width)
        self.register_buffer("state_mean", torch.zeros(width))
        self.register_buffer("state_sd", torch.ones(width))
        self.register_buffer("score_mean", torch.zeros(()))
        self.register_buffer("score_sd", torch.ones(()))

    def standardise_by(self, states: Sequence[Tensor], scores: Tensor) -> None:
        sd, self.state_mean = torch.std_mean(torch.cat(list(states)).float(), dim=0)
        self.state_sd = sd.clamp(min=1e-3)
        self.score_mean, self.score_sd = scores.mean(), scores.std().clamp(min=1.0)

    def split(self, states: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Return each person's confounder and causal vectors, and each token's causal gate."""
        device = self.state_mean.device
        tokens = pad_sequence(list(states), batch_first=True).to(device, torch.float32, copy=True)
        tokens = tokens.sub_(self.state_mean).div_(self.state_sd)
        lengths = torch.tensor([len(row) for row in states], device=device)
        present = torch.arange(tokens.shape[1], device=device) < lengths[:, None]
        gates = self.gate(tokens).softmax(dim=-1) * present[..., None]
        confounder, causal = (gates.mT @ tokens).unbind(dim=1)
        return confounder, causal, gates[..., 1]

    def forward(self, states: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the causal head's scores, and the causal gates."""
        _, causal, gates = self.split(states)
        return self.causal_head(causal) * self.score_sd + self.score_mean, gates

    def loss(self, states: Sequence[Tensor], scores: Tensor, objective: Objective) -> Tensor:
        confounder, causal, _ = self.split(states)
        truth = (scores.to(causal.device) - self.score_mean) / self.score_sd
        mixed = causal + confounder[torch.stack([torch.randperm(len(truth)) for _ in range(MIXES)])]
        # CAL asks the confounder branch to know nothing: for a score, to give the mean.
        confounder_truth = truth if objective == "paper" else torch.zeros_like(truth)
        side_losses = (
            functional.mse_loss(self.confounder_head(confounder), confounder_truth)
            + functional.mse_loss(self.joint_head(mixed[0]), truth)
            + info_nce(mixed, causal + confounder)
        )
        return functional.mse_loss(self.causal_head(causal), truth) + SIDE_WEIGHT * side_losses
