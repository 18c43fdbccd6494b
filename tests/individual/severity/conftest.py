import pytest

from longcast.simulation.visits import simulate_visits


@pytest.fixture(scope="session")
def cohort():
    return simulate_visits(60, seed=1)


@pytest.fixture(scope="session")
def make_backbone(tmp_path_factory):
    """Saves a one-block decoder with random weights, and a tokenizer that knows the narratives' words."""

    def make(seed):
        import torch
        from tokenizers import Tokenizer, models, pre_tokenizers
        from transformers import LlamaConfig, LlamaModel, PreTrainedTokenizerFast

        from longcast._individual.severity.index import ITEMS

        words = [
            "?",
            "History",
            "menopause",
            "now",
            *"0123456789",
            *" ".join(ITEMS).replace("-", " ").split(),
        ]
        vocabulary = {word: at for at, word in enumerate(dict.fromkeys(words))}
        tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        folder = tmp_path_factory.mktemp("backbone")
        PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
        torch.manual_seed(seed)
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
        LlamaModel(LlamaConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def backbone(make_backbone):
    return make_backbone(0)
