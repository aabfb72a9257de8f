"""Writes a Hugging Face folder of a Llama's shape with random weights."""

import json
import struct
from collections.abc import Iterator
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from random_gguf import head_size

GROUP = 128
#: What each scheme adds to the config.
SCHEMES: dict[str, dict[str, Any]] = {
    "bf16": {},
    "GPTQ": {"quant_method": "gptq", "bits": 4, "group_size": GROUP, "sym": False},
    "AWQ": {"quant_method": "awq", "bits": 4, "group_size": GROUP, "version": "gemm"},
}
SIZES = {"BF16": 2, "F16": 2, "I32": 4}

Tensor = tuple[str, tuple[int, ...], str]


def list_linear(name: str, rows: int, columns: int, scheme: str) -> Iterator[Tensor]:
    if scheme == "bf16":
        yield f"{name}.weight", (rows, columns), "BF16"
        return
    codes = (columns // 8, rows) if scheme == "GPTQ" else (columns, rows // 8)
    yield f"{name}.qweight", codes, "I32"
    yield f"{name}.qzeros", (columns // GROUP, rows // 8), "I32"
    yield f"{name}.scales", (columns // GROUP, rows), "F16"


def list_tensors(config: dict[str, Any], scheme: str) -> Iterator[Tensor]:
    width, hidden = config["hidden_size"], config["intermediate_size"]
    queries = config["num_attention_heads"] * head_size(config)
    keys = config["num_key_value_heads"] * head_size(config)
    linears = {
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "mlp.gate_proj": (hidden, width),
        "mlp.up_proj": (hidden, width),
        "mlp.down_proj": (width, hidden),
    }
    yield "model.embed_tokens.weight", (config["vocab_size"], width), "BF16"
    yield "model.norm.weight", (width,), "BF16"
    if not config.get("tie_word_embeddings"):
        yield "lm_head.weight", (config["vocab_size"], width), "BF16"
    for layer in (f"model.layers.{i}" for i in range(config["num_hidden_layers"])):
        for norm in ("input_layernorm", "post_attention_layernorm"):
            yield f"{layer}.{norm}.weight", (width,), "BF16"
        for name, (rows, columns) in linears.items():
            yield from list_linear(f"{layer}.{name}", rows, columns, scheme)


@cache
def draw(kind: str) -> memoryview:
    """A few million values, which a larger tensor repeats."""
    random, count = np.random.default_rng(0), 1 << 22
    if kind == "I32":
        # GPTQ stores a zero point less one, so 15 is not among them.
        return memoryview(
            (random.integers(1 << 32, size=count, dtype="<u4") & 0xEEEEEEEE).tobytes()
        )
    values = random.standard_normal(count, np.float32) * np.float32(0.02)
    if kind == "BF16":
        return memoryview(values.view("<u2")[1::2].tobytes())
    return memoryview((abs(values) / 8 + 0.001).astype("<f2").tobytes())


def write_random_folder(config: dict[str, Any], scheme: str, folder: Path) -> None:
    folder.mkdir()
    settings = {"quantization_config": SCHEMES[scheme]} if SCHEMES[scheme] else {}
    (folder / "config.json").write_text(json.dumps(config | settings))

    header: dict[str, Any] = {}
    end = 0
    for name, shape, kind in list_tensors(config, scheme):
        begin, end = end, end + prod(shape) * SIZES[kind]
        header[name] = {"dtype": kind, "shape": shape, "data_offsets": (begin, end)}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for entry in header.values():
            values, (begin, end) = draw(entry["dtype"]), entry["data_offsets"]
            file.writelines(values[: end - at] for at in range(begin, end, len(values)))
