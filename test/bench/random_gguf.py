"""Writes a GGUF model of a config's shape with random weights. It needs only numpy."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

ALIGNMENT = 32


@dataclass(frozen=True)
class Type:
    number: int
    block_weights: int
    block_bytes: int
    #: The spread of a weight whose f16 scale is 1, when all other bytes are random.
    spread: float = 1
    #: The byte of each f16 scale in a block, and its size beside the first.
    scales: tuple[tuple[int, float], ...] = ()


F32 = Type(0, 1, 4)
F16 = Type(1, 1, 2)
BF16 = Type(30, 1, 2)
Q8_0 = Type(8, 32, 34, 74, ((0, 1),))
Q4_0 = Type(2, 32, 18, 4.6, ((0, 1),))
# The offsets' scale is the mean code, so that the weights' mean is zero.
Q4_K = Type(12, 256, 144, 260, ((0, 1), (2, 7.5)))
Q6_K = Type(14, 256, 210, 1370, ((208, 1),))

#: The type of most matrices, and of the sensitive ones. Q4_K_M is as `llama-quantize`
#: makes it.
MIXES = {
    "Q4_0": (Q4_0, Q4_0),
    "Q4_K_M": (Q4_K, Q6_K),
    "Q6_K": (Q6_K, Q6_K),
    "Q8_0": (Q8_0, Q8_0),
    "F16": (F16, F16),
    "BF16": (BF16, BF16),
}

Tensor = tuple[str, tuple[int, ...], Type]


def head_size(config: dict[str, Any]) -> int:
    default = config["hidden_size"] // config["num_attention_heads"]
    return int(config.get("head_dim", default))


def list_tensors(config: dict[str, Any], mix: str) -> Iterator[Tensor]:
    plain, finer = MIXES[mix]
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    queries = config["num_attention_heads"] * head_size(config)
    keys = config["num_key_value_heads"] * head_size(config)
    experts = (config["num_experts"],) if "num_experts" in config else ()
    hidden = config["moe_intermediate_size" if experts else "intermediate_size"]

    is_tied = config.get("tie_word_embeddings")
    yield "token_embd", (config["vocab_size"], width), finer if is_tied else plain
    if not is_tied:
        yield "output", (config["vocab_size"], width), finer
    yield "output_norm", (width,), F32
    for layer in range(layers):
        inner = layer - layers // 8
        is_sensitive = inner < 0 or layer >= 7 * layers // 8 or inner % 3 == 2
        sensitive, suffix = finer if is_sensitive else plain, "_exps" * len(experts)
        tensors: list[Tensor] = [
            ("attn_norm", (width,), F32),
            ("attn_q", (queries, width), plain),
            ("attn_k", (keys, width), plain),
            ("attn_v", (keys, width), sensitive),
            ("attn_output", (width, queries), plain),
            ("ffn_norm", (width,), F32),
            (f"ffn_gate{suffix}", (*experts, hidden, width), plain),
            (f"ffn_up{suffix}", (*experts, hidden, width), plain),
            (f"ffn_down{suffix}", (*experts, width, hidden), sensitive),
        ]
        if experts:
            tensors += [(f"attn_{x}_norm", (head_size(config),), F32) for x in "qk"]
            tensors.append(("ffn_gate_inp", (*experts, width), F32))
        for name, shape, kind in tensors:
            yield f"blk.{layer}.{name}", shape, kind


def list_settings(config: dict[str, Any]) -> dict[str, str | int | float]:
    family = {"llama": "llama", "qwen3_moe": "qwen3moe"}[config["model_type"]]
    keys = {
        "context_length": "max_position_embeddings",
        "embedding_length": "hidden_size",
        "feed_forward_length": "intermediate_size",
        "block_count": "num_hidden_layers",
        "vocab_size": "vocab_size",
        "attention.head_count": "num_attention_heads",
        "attention.head_count_kv": "num_key_value_heads",
        "attention.key_length": "head_dim",
        "attention.value_length": "head_dim",
        "attention.layer_norm_rms_epsilon": "rms_norm_eps",
        "expert_count": "num_experts",
        "expert_used_count": "num_experts_per_tok",
        "expert_feed_forward_length": "moe_intermediate_size",
    }
    return {"general.architecture": family, "tokenizer.ggml.model": "no_vocab"} | {
        f"{family}.{key}": config[own] for key, own in keys.items() if own in config
    }


def encode(value: str | int | float) -> bytes:
    """With its type's number in front."""
    if isinstance(value, str):
        return struct.pack("<IQ", 8, len(value)) + value.encode()
    if isinstance(value, int):
        return struct.pack("<II", 4, value)
    return struct.pack("<If", 6, value)


def write_random_model(config: dict[str, Any], mix: str, path: Path) -> None:
    random = np.random.default_rng(0)

    # Equal weights at another address take as long to read.
    @cache
    def draw(shape: tuple[int, ...], kind: Type) -> bytes:
        spread = shape[-1] ** -0.5 / kind.spread
        if len(shape) == 1:
            data = np.ones(shape, np.float32).tobytes()
        elif kind.block_weights == 1:
            values = random.standard_normal(shape, np.float32) * spread
            if kind == BF16:
                data = values.view("<u2")[..., 1::2].tobytes()
            else:
                data = values.astype(f"<f{kind.block_bytes}").tobytes()
        else:
            size = (prod(shape) // kind.block_weights, kind.block_bytes)
            blocks = random.integers(256, size=size, dtype=np.uint8)
            scales = random.normal(0, spread, (len(blocks), 1))
            for at, factor in kind.scales:
                blocks[:, at : at + 2] = (scales * factor).astype("<f2").view(np.uint8)
            data = blocks.tobytes()
        return data + bytes(-len(data) % ALIGNMENT)

    tensors, settings = list(list_tensors(config, mix)), list_settings(config)
    header = struct.pack("<4sIQQ", b"GGUF", 3, len(tensors), len(settings))
    for key, value in settings.items():
        header += encode(key)[4:] + encode(value)
    offset = 0
    for name, shape, kind in tensors:
        header += encode(f"{name}.weight")[4:]
        fields = (len(shape), *reversed(shape), kind.number, offset)
        header += struct.pack(f"<I{len(shape)}QIQ", *fields)
        offset += len(draw(shape, kind))
    with path.open("wb") as file:
        file.write(header + bytes(-len(header) % ALIGNMENT))
        file.writelines(draw(shape, kind) for _, shape, kind in tensors)
