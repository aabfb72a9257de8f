"""Writes GGUF files with the gguf package: loose tensors, or a model of transformers."""

from collections.abc import Callable
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

#: A tensor's type, and its rows as that type stores them.
Stored = tuple[Type, np.ndarray]

#: Where each block type keeps its f16 fields.
HALF_OFFSETS = {
    Type.Q4_0: (0,),
    Type.Q4_1: (0, 2),
    Type.Q5_0: (0,),
    Type.Q5_1: (0, 2),
    Type.Q8_0: (0,),
    Type.Q2_K: (80, 82),
    Type.Q3_K: (108,),
    Type.Q4_K: (0, 2),
    Type.Q5_K: (0, 2),
    Type.Q6_K: (208,),
    Type.IQ4_NL: (0,),
    Type.IQ4_XS: (0,),
}
FLOAT_TYPES = (Type.F32, Type.F16, Type.BF16)


def encode(kind: Type, values: np.ndarray) -> Stored:
    return kind, gguf.quantize(values.astype(np.float32), kind)


def decode(stored: Stored) -> np.ndarray:
    return gguf.dequantize(stored[1], stored[0])


def random_matrix(
    random: np.random.Generator, kind: Type, rows: int, columns: int
) -> Stored:
    """Random bytes reach every code and every integer scale, which a quantizer would not."""
    if kind in FLOAT_TYPES:
        return encode(kind, random.normal(size=(rows, columns)))
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(
        256, size=(rows, columns // elements, size), dtype=np.uint8
    )
    magnitude = np.std(decode((kind, set_halves(blocks, kind, np.ones))))
    return kind, set_halves(
        blocks, kind, lambda shape: random.normal(size=shape) / magnitude
    )


def set_halves(blocks: np.ndarray, kind: Type, make: Callable) -> np.ndarray:
    for offset in HALF_OFFSETS[kind]:
        halves = make((*blocks.shape[:2], 1)).astype(np.float16)
        blocks[..., offset : offset + 2] = halves.view(np.uint8)
    return blocks.reshape(len(blocks), -1)


def write_tensors(writer: gguf.GGUFWriter, tensors: dict[str, Stored]) -> None:
    for name, (kind, data) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def pair_rows(weights: np.ndarray, head_size: int) -> np.ndarray:
    """Within each head, row 2i + s of a GGUF llama is row i + s * head_size / 2."""
    rows = np.arange(len(weights))
    in_head = rows % head_size
    return weights[rows - in_head + in_head // 2 + in_head % 2 * (head_size // 2)]


def add_settings(writer: gguf.GGUFWriter, config) -> None:
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    if config.model_type == "gpt2":
        writer.add_feed_forward_length(config.n_inner or 4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
        return
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    if head_size := getattr(config, "head_dim", None):
        writer.add_key_length(head_size)
        writer.add_value_length(head_size)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if config.rope_parameters["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(config.rope_parameters["factor"])


def write_model(model, path: Path, kind: Type = Type.F32, **writer_options) -> None:
    """Converts a model of transformers, with its matrices as `kind` and no tokenizer."""
    config, family = model.config, model.config.model_type
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH[family.upper()], config.num_hidden_layers
    )
    tensors = {}
    for name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        if family == "gpt2" and ".c_" in name:
            values = values.T
        if family == "llama" and (".q_proj." in name or ".k_proj." in name):
            values = pair_rows(values, config.head_dim)
        stored = encode(
            kind if values.ndim == 2 else Type.F32, np.ascontiguousarray(values)
        )
        tensors[names.get_name(name, try_suffixes=(".weight", ".bias"))] = stored
    if family == "llama" and config.rope_parameters["rope_type"] == "llama3":
        exponents = np.arange(0, config.head_dim, 2) / config.head_dim
        plain = config.rope_parameters["rope_theta"] ** -exponents
        divisors = plain / model.model.rotary_emb.inv_freq.numpy()
        tensors["rope_freqs.weight"] = encode(Type.F32, divisors)

    writer = gguf.GGUFWriter(path, family, **writer_options)
    add_settings(writer, config)
    write_tensors(writer, tensors)
