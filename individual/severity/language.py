"""The backbone and the gated network as one model. Importing this needs the extra `language`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.torch
import torch

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.notices import Notices
from longcast._core.parallel import Progress
from longcast._individual.choices import DEFAULT_BACKBONE, SECOND_BACKBONE
from longcast._individual.severity.backbone import Backbone, load_backbone
from longcast._individual.severity.model import StoredNetwork
from longcast._individual.severity.network import GatedNetwork
from longcast._individual.severity.saliency import term_gates
from longcast._individual.severity.task import TrainingTask
from longcast._individual.severity.training import fine_tune, fit_network, reader, run_network

TEXTS_AT_ONCE = 1024

# Its states tell whether a name still stands for the backbone that the network was trained on.
PROBE = "Symptoms: brain fog, fatigue. PASC score now 4."
PROBE_TOLERANCE = 0.1  # well above the rounding of bfloat16


def choose_backbone(name: str | None, trainable: bool, notices: Notices) -> Backbone:
    """Load the named backbone, or the first default that can be had. A named backbone is never replaced by another."""
    if name is not None:
        return load_backbone(str(Path(name).resolve()) if Path(name).is_dir() else name, trainable=trainable)
    try:
        return load_backbone(DEFAULT_BACKBONE, trainable=trainable)
    except InputError:
        notices.note(f"{DEFAULT_BACKBONE} could not be downloaded, so the backbone is {SECOND_BACKBONE}.")
        return load_backbone(SECOND_BACKBONE, trainable=trainable)


def _probe(backbone: Backbone) -> np.ndarray:
    return backbone.states([PROBE])[0].float().mean(dim=0).numpy()


@dataclass(frozen=True)
class LanguageModel:
    backbone: Backbone
    network: GatedNetwork
    fine_tuned: bool = False

    def read(
        self, texts: Sequence[str], progress: Progress | None = None
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return each text's predicted score, and its tokens' causal gates."""
        scores, gates = [], []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            states = self.backbone.states(
                texts[start : start + TEXTS_AT_ONCE], _within(progress, start, len(texts))
            )
            predicted, gated = run_network(self.network, reader(states), np.arange(len(states)))
            scores.append(predicted)
            gates += gated
        return np.concatenate(scores), gates

    def terms(self, texts: Sequence[str], gates: Sequence[np.ndarray]) -> pd.DataFrame:
        return term_gates(texts, self.backbone.spans(texts), gates)

    def stored(self) -> StoredNetwork:
        weights = {name: value.numpy() for name, value in self.network.state_dict().items()}
        tuned = None
        if self.fine_tuned:
            state = self.backbone.model.state_dict()
            tuned = safetensors.torch.save(
                {name: value.to("cpu", copy=True) for name, value in state.items()}
            )
        return StoredNetwork(self.backbone.name, _probe(self.backbone), weights, tuned)


def _within(progress: Progress | None, start: int, total: int) -> Progress | None:
    return (lambda done, _: progress(start + done, total)) if progress else None


def restore(stored: StoredNetwork, name: str | None = None) -> LanguageModel:
    """Rebuild a saved network on its backbone. `name` says where the backbone is now, if it has moved."""
    backbone = load_backbone(name or stored.backbone, trainable=stored.tuned_backbone is not None)
    other = InputError(
        f"{backbone.name} is not the backbone that this model was trained with. "
        f"Give {option('backbone')} a copy of {stored.backbone} as it was then, or train again."
    )
    if stored.tuned_backbone is not None:
        try:
            backbone.model.load_state_dict(safetensors.torch.load(stored.tuned_backbone))
        except RuntimeError as error:
            raise other from error
    probe, limit = _probe(backbone), PROBE_TOLERANCE * np.linalg.norm(stored.probe)
    if probe.shape != stored.probe.shape or np.linalg.norm(probe - stored.probe) > limit:
        raise other
    network = GatedNetwork(len(probe))
    network.load_state_dict({name: torch.tensor(value) for name, value in stored.weights.items()})
    return LanguageModel(backbone, network, stored.tuned_backbone is not None)


@dataclass
class NetworkTrainer:
    """Fits the network to any split of `texts`. The frozen backbone reads them once."""

    backbone: Backbone
    texts: Sequence[str]
    fine_tuning: bool = False
    progress: Progress | None = None

    @cached_property
    def states(self) -> list[torch.Tensor]:
        return self.backbone.states(self.texts, self.progress)

    def fit(self, task: TrainingTask) -> LanguageModel:
        network = fit_network(self.states, task)
        if self.fine_tuning:
            return LanguageModel(
                fine_tune(network, self.backbone, self.texts, task), network, fine_tuned=True
            )
        return LanguageModel(self.backbone, network)

    def read(self, model: LanguageModel, rows: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        if model.fine_tuned:
            return model.read([self.texts[row] for row in rows])
        return run_network(model.network, reader(self.states), rows)
