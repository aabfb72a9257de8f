"""Tiny random models of each family, and the logits that transformers gives for them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import torch
import transformers
from harness import FLOAT_TOLERANCE, Case, Tokens, random_sequences

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@dataclass(frozen=True)
class TinyModel:
    family: str
    settings: dict
    dtype: torch.dtype = torch.float32
    shard_size: str = "1GB"
    #: Parameters whose names end in a key are filled with its value.
    constants: dict[str, float] = field(default_factory=dict)
    #: The sequences that run at once. The longest spans several pages and query tiles.
    lengths: tuple[int, ...] = (75, 1, 21)
    #: Token by token, a few tokens, chunks, and everything at once.
    batches: tuple[int, ...] = (1, 7, 40, 512)


def decoder(width, heads, key_heads, mlp_width=172, **settings) -> dict:
    return {
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_key_value_heads": key_heads,
        "intermediate_size": mlp_width,
        "num_hidden_layers": 2,
        "vocab_size": 259,
        "max_position_embeddings": 256,
    } | settings


LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LINEAR_ROPE = {"rope_type": "linear", "rope_theta": 10000.0, "factor": 4.0}

TINY_MODELS = {
    # Heads of 8. With 8 and 2 heads, reordering K by the wrong head count shows.
    "llama": TinyModel("llama", decoder(64, 8, 2, rope_parameters=LLAMA3_ROPE)),
    "llama-biased": TinyModel(
        "llama",
        decoder(
            172,
            2,
            2,
            head_dim=80,
            attention_bias=True,
            mlp_bias=True,
            tie_word_embeddings=True,
            rope_parameters=LINEAR_ROPE,
        ),
        torch.float16,
        shard_size="300KB",
    ),
    # Heads of 24, seven to a key head.
    "qwen2": TinyModel(
        "qwen2", decoder(168, 7, 1, tie_word_embeddings=True), torch.bfloat16
    ),
    "qwen3": TinyModel("qwen3", decoder(96, 4, 2, 160, head_dim=128), torch.bfloat16),
    "gpt2": TinyModel(
        "gpt2", {"n_embd": 128, "n_head": 2, "n_layer": 2, "vocab_size": 259}
    ),
    "gpt2-vocabulary": TinyModel(
        "gpt2",
        {
            "n_embd": 32,
            "n_head": 2,
            "n_layer": 2,
            "n_inner": 172,
            "vocab_size": 50257,
            "activation_function": "gelu",
            "scale_attn_by_inverse_layer_idx": True,
        },
        torch.float16,
        lengths=(9, 2),
        batches=(10, 9),
    ),
    # A query times a key is 102,400, which overflows f16.
    "large-scores": TinyModel(
        "qwen2",
        decoder(128, 2, 1, num_hidden_layers=1),
        constants={"q_proj.bias": 40, "k_proj.bias": 40},
        lengths=(21,),
        batches=(20, 7),
    ),
    # From 257 on, bf16 rounds positions; from 2049 on, f16 does.
    "far-positions": TinyModel(
        "llama",
        decoder(32, 1, 1, 32, num_hidden_layers=1, max_position_embeddings=4096),
        lengths=(2101,),
        batches=(420,),
    ),
}


def randomize(name: str, parameter: torch.Tensor, family: str) -> None:
    """Keeps activations near 1, and spreads the scores so that attention is far from uniform."""
    parameter.normal_()
    if parameter.ndim == 1:
        parameter.mul_(0.2).add_(0 if name.endswith(".bias") else 1)
    elif not any(table in name for table in ("embed_tokens", "wte", "wpe")):
        parameter.mul_(parameter.shape[0 if family == "gpt2" else 1] ** -0.5)
    else:
        parameter.mul_(0.5)
    if name.endswith(("q_proj.weight", "q_norm.weight")):
        parameter.mul_(2)


@cache
def build(name: str) -> transformers.PreTrainedModel:
    """The model in f32, with weights that its stored type holds exactly."""
    tiny = TINY_MODELS[name]
    settings = {"bos_token_id": None, "eos_token_id": None} | copy.deepcopy(
        tiny.settings
    )
    config = transformers.AutoConfig.for_model(tiny.family, **settings)
    model = transformers.AutoModelForCausalLM.from_config(
        config, attn_implementation="eager"
    )
    torch.manual_seed(0)
    for parameter_name, parameter in model.requires_grad_(False).named_parameters():
        randomize(parameter_name, parameter, tiny.family)
        for suffix, value in tiny.constants.items():
            if parameter_name.endswith(suffix):
                parameter.fill_(value)
        parameter.copy_(parameter.to(tiny.dtype))
    return model.eval()


def reference_logits(
    model: transformers.PreTrainedModel, sequences: Sequence[Tokens]
) -> np.ndarray:
    with torch.inference_mode():
        return torch.cat(
            [model(torch.tensor([ids])).logits[0] for ids in sequences]
        ).numpy()


def model_case(name: str, folder: Path) -> Case:
    """Saves one of `TINY_MODELS` as transformers does, under `folder`."""
    tiny, model = TINY_MODELS[name], build(name)
    stored = copy.deepcopy(model).to(tiny.dtype)
    stored.save_pretrained(folder / name, max_shard_size=tiny.shard_size)
    sequences = random_sequences(model.config.vocab_size, *tiny.lengths)
    expected = reference_logits(model, sequences)
    options = ("--activations", "float")
    return Case(
        folder / name, options, sequences, expected, FLOAT_TOLERANCE, tiny.batches
    )
