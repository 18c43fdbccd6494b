"""The language model that turns narratives into token states. It runs on this machine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from torch.nn.utils.rnn import pad_sequence

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.parallel import Progress

MAX_TOKENS = 512
TOKENS_PER_BATCH = 1024


@dataclass(frozen=True)
class Backbone:
    name: str
    tokenizer: Any
    model: Any

    def tokens(self, texts: Sequence[str]) -> list[torch.Tensor]:
        ids = self.tokenizer(list(texts), verbose=False)["input_ids"]
        limit = min(MAX_TOKENS, getattr(self.model.config, "max_position_embeddings", MAX_TOKENS))
        limit = min(limit, self.tokenizer.model_max_length)
        if (longest := max(map(len, ids))) > limit:
            raise InputError(
                f"A narrative has {longest:,} tokens, and the limit with {self.name} is {limit}. "
                "Shorten the history columns, or choose a backbone that reads longer texts."
            )
        return [torch.tensor(row) for row in ids]

    def spans(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return where each token starts and ends in its text."""
        found = self.tokenizer(list(texts), return_offsets_mapping=True)["offset_mapping"]
        return [np.array(spans) for spans in found]

    def read(self, tokens: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Return the last block's states for one batch, token by width."""
        ids = pad_sequence(list(tokens), batch_first=True).to(self.model.device)
        mask = pad_sequence([torch.ones_like(row) for row in tokens], batch_first=True).to(ids.device)
        states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return [row[: len(own)] for row, own in zip(states, tokens, strict=True)]

    @torch.no_grad()
    def states(self, texts: Sequence[str], progress: Progress | None = None) -> list[torch.Tensor]:
        """Return each text's states, in half precision. Texts of like length share a batch, to spare padding."""
        distinct = sorted(set(texts))
        tokens = dict(zip(distinct, self.tokens(distinct), strict=True))
        waiting = sorted(distinct, key=lambda text: -len(tokens[text]))
        states: dict[str, torch.Tensor] = {}
        self.model.eval()
        while (done := len(states)) < len(waiting):
            batch = waiting[done : done + TOKENS_PER_BATCH // len(tokens[waiting[done]])]
            for text, row in zip(batch, self.read([tokens[text] for text in batch]), strict=True):
                states[text] = row.to("cpu", torch.float16)
            if progress:
                progress(len(states), len(waiting))
        return [states[text] for text in texts]


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence the library's progress bars and its remarks on unused output layers."""
    logs = transformers.utils.logging
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(level)
        if bars:
            logs.enable_progress_bar()


def _has_bfloat16() -> bool:
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def load_backbone(name: str, *, trainable: bool = False) -> Backbone:
    """Return a Hugging Face model by name or folder. Its weights must be safetensors, and its code is never run."""
    dtype = torch.bfloat16 if _has_bfloat16() and not trainable else torch.float32
    try:
        with _quietly():
            model, loading = transformers.AutoModel.from_pretrained(
                name, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        # The library makes up what a folder lacks: random weights, or a tokenizer without words.
        if any("pooler" not in key for key in loading["missing_keys"]):
            raise ValueError("some of its weights are missing")
        if len(tokenizer) <= len(tokenizer.all_special_ids) or not tokenizer.is_fast:
            raise ValueError("it has no usable tokenizer.json")
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"Can't load the backbone {name}: {str(error).strip().splitlines()[0].rstrip('.')}. "
            f"Give {option('backbone')} a Hugging Face name, or a folder with a tokenizer and safetensors weights."
        ) from error
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    model.config.use_cache = False
    return Backbone(name, tokenizer, model.to("cuda" if torch.cuda.is_available() else "cpu"))
