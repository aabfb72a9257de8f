"""Models that are split over devices give the logits of the reference, and of one device."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from harness import llmc
from quantized import Awq, Fp8, Gptq, QuantizedModel
from tiny_models import LINEAR_ROPE, TinyModel, decoder, experts, falcon


def tiny(family: str, settings: dict) -> TinyModel:
    """A step of 36 prefills both sequences, and the last token decodes alone."""
    settings = settings | {"vocab_size": 96}
    return TinyModel(family, settings, torch.float16, lengths=(34, 3), batches=(36,))


ACT_ORDER = {"_proj": Gptq(4, 128, sym=True, desc_act=True)}
MODELS = {
    # Each user's family, scheme and kind of heads, with layers that do not divide evenly.
    "u1": QuantizedModel(
        tiny(
            "qwen3_moe",
            decoder(128, 4, 2, head_dim=64, num_hidden_layers=7)
            | experts(4, 2, moe_intermediate_size=256, norm_topk_prob=True),
        ),
        {"_proj": Awq(128)},
        {"modules_to_not_convert": ["mlp.gate", "lm_head"]},
    ),
    # The three groups of down_proj cannot be halved.
    "u2": QuantizedModel(
        tiny("llama", decoder(256, 8, 2, 384, num_hidden_layers=3)), ACT_ORDER
    ),
    "u2-falcon": QuantizedModel(
        tiny("falcon", falcon(128, 8, new_decoder_architecture=True, num_kv_heads=2)),
        {"query_key_value|dense": Gptq(4, -1, sym=True, desc_act=True)},
    ),
    "u3": QuantizedModel(
        tiny("llama", decoder(256, 2, 2, 320, rope_parameters=LINEAR_ROPE)),
        {"_proj": Gptq(4, -1, sym=True, desc_act=True)},
    ),
    "fp8": QuantizedModel(
        tiny("qwen3", decoder(128, 4, 2, 384, head_dim=64)), {"_proj": Fp8(128)}
    ),
    # Every expert has an order of its own.
    "act-order-experts": QuantizedModel(
        tiny("qwen3_moe", decoder(64, 2, 1) | experts(4, 2, moe_intermediate_size=96)),
        {"_proj": Gptq(4, 32, desc_act=True)},
    ),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_model):
    def save(name):
        if name in MODELS:
            return MODELS[name].save(tmp_path_factory.mktemp(name))
        case = tiny_model(name)
        return replace(case, batches=case.batches[-2:])

    return cache(save)


def evaluate(compiler, case, target: str, *options: object) -> np.ndarray:
    artifact = compiler(case.model, *options, target=target)
    return artifact.logits(case.sequences, "--batch", case.batches[-1])


def describe(artifact) -> str:
    return llmc("inspect", artifact.path).stdout
