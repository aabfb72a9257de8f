"""Each format's fast path stays near an f32 run of the same weights, on trained models.

With --exhaustive and -s, this prints the table of docs/accuracy.md.
"""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import numpy as np
import pytest
import torch
from gguf_files import ARCHITECTURES, Type, pair_rows, write_model
from harness import Compiler
from quantized import Compressed, edit_config, name_parts
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

MODELS = {
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "GPT-2": "openai-community/gpt2",
}
WINDOW, WINDOWS = 512, 2
#: On the mean KL divergence.
BOUND = 0.003
#: What is known to miss it, and the most that it has missed by.
MISSES = {("SmolLM2", "Q4_1"): 0.0033}

#: The gguf package makes the first, and only `llama-quantize` the second.
PLAIN_TYPES = ("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "F16", "BF16")
SEARCHED_TYPES = ("Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS")
#: The first two have the formats of GPTQ and AWQ. 128 does not divide SmolLM2's width.
SCHEMES = {
    "int4": Compressed("pack-quantized", num_bits=4, group_size=64),
    "uint4": Compressed("pack-quantized", num_bits=4, group_size=64, symmetric=False),
    "int8": Compressed("int-quantized", strategy="channel"),
    "FP8": Compressed("float-quantized", type="float", strategy="channel"),
}
QUICK = [("SmolLM2", "Q4_0"), ("GPT-2", "Q5_1")]
ALL = [
    *(("SmolLM2", kind) for kind in (*PLAIN_TYPES, *SCHEMES)),
    *(("GPT-2", kind) for kind in ("Q5_1", *SEARCHED_TYPES)),
]


def read_back(model, path: Path) -> None:
    """Gives `model` the matrices of the file, as the gguf package decodes them."""
    family = ARCHITECTURES.get(model.config.model_type, model.config.model_type)
    layers = model.config.num_hidden_layers
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], layers)
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    for name, parameter in model.named_parameters():
        tensor = stored[names.get_name(name, try_suffixes=(".weight", ".bias"))]
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        if ".q_proj." in name or ".k_proj." in name:
            order = pair_rows(np.arange(len(values)), model.config.head_dim)
            values = values[np.argsort(order)]
        parameter.copy_(torch.tensor(values.T if ".c_" in name else values))


def save_gguf(model, kind: str, folder: Path) -> Path:
    path, floats = folder / "model.gguf", folder / "floats.gguf"
    if kind in PLAIN_TYPES:
        write_model(model, path, Type[kind])
    elif program := os.environ.get("LLMC_TEST_LLAMA_QUANTIZE"):
        write_model(model, floats)
        command = (program, "--pure", floats, path, kind, "1")
        subprocess.run(command, check=True, capture_output=True)
    else:
        pytest.skip("LLMC_TEST_LLAMA_QUANTIZE is not set")
    read_back(model, path)
    return path


def save_compressed(model, source: Path, scheme: Compressed, folder: Path) -> Path:
    """Gives `model` the matrices that compressed-tensors decodes, too."""
    stored = load_file(source / "model.safetensors")
    for name, parameter in model.named_parameters():
        if name.endswith("_proj.weight"):
            packed = scheme.pack(parameter.numpy())
            del stored[name]
            stored |= name_parts(name.removesuffix(".weight"), packed)
            parameter.copy_(torch.tensor(packed.values))
    save_file(stored, folder / "model.safetensors")
    shutil.copyfile(source / "config.json", folder / "config.json")
    edit_config(folder, quantization_config=scheme.settings())
    return folder


def score(logits: torch.Tensor) -> torch.Tensor:
    """The second half of each window, as llama-perplexity takes it."""
    return logits.reshape(WINDOWS, WINDOW - 1, -1)[:, WINDOW // 2 :].log_softmax(-1)


def mark(case: tuple[str, str]):
    return pytest.param(*case, marks=() if case in QUICK else pytest.mark.exhaustive)


@pytest.mark.parametrize(("name", "kind"), [mark(case) for case in ALL])
def test_divergence(hub_model, test_data, name, kind):
    source = hub_model(MODELS[name])
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    model.eval().requires_grad_(False)
    text = (test_data / "text" / "alice29.txt").read_bytes().decode()[:20000]
    tokens = AutoTokenizer.from_pretrained(source)(text).input_ids[: WINDOWS * WINDOW]
    windows = torch.tensor(tokens).reshape(WINDOWS, WINDOW)[:, :-1]

    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if kind in SCHEMES:
            saved = save_compressed(model, source, SCHEMES[kind], folder)
        else:
            saved = save_gguf(model, kind, folder)
        artifact, expected = Compiler(folder)(saved), score(model(windows).logits)
        divergences = []
        # Prefill, and then decode.
        for batch in (WINDOW, 1):
            logits = artifact.logits(windows.tolist(), "--batch", batch, "-t", 1)
            terms = expected.exp() * (expected - score(torch.from_numpy(logits)))
            divergences.append(terms.sum(-1).mean().item())
    print("|", name, "|", kind, "| {:.5f} | {:.5f} |".format(*divergences))
    if BOUND <= max(divergences) < MISSES.get((name, kind), 0):
        pytest.xfail("just over the bound, as docs/accuracy.md says")
    assert all(divergence < BOUND for divergence in divergences)
