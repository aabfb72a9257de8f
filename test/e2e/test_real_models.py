"""Trained models keep their text and their perplexity."""

import json
from functools import cache

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
MODELS = [SMOLLM2, GPT2, "Qwen/Qwen2.5-0.5B-Instruct"]

WINDOW = 512
WINDOWS = 3

# What llama.cpp (commit f5e6915) gives after `convert_hf_to_gguf.py --outtype f32`
# and `llama-quantize Q4_0`, in `llama-perplexity -c 512 -b 512 --chunks WINDOWS`.
# SmolLM2's margin is narrow, so it takes more windows to show.
Q4_0_PERPLEXITIES = [
    (SMOLLM2, "alice29.txt", 32, 17.1852),
    (SMOLLM2, "lcet10.txt", 32, 23.0677),
    (GPT2, "alice29.txt", 4, 251.6426),
    (GPT2, "lcet10.txt", 4, 103.7066),
]


@cache
def load(folder):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return model.eval(), AutoTokenizer.from_pretrained(folder)


@cache
def reference_perplexity(folder, text_file):
    """The second half of each window is scored, as llama-perplexity does."""
    model, tokenizer = load(folder)
    tokens = tokenizer(text_file.read_bytes().decode(), return_tensors="pt").input_ids[
        0
    ]
    losses = []
    with torch.inference_mode():
        for window in tokens.split(WINDOW)[:WINDOWS]:
            logits = model(window[None, :-1], logits_to_keep=WINDOW // 2 - 1).logits[0]
            losses.append(
                torch.nn.functional.cross_entropy(logits, window[WINDOW // 2 + 1 :])
            )
    return torch.stack(losses).mean().exp().item()


def perplexity(artifact, text_file, windows=WINDOWS):
    options = ("--text", text_file, "--context", WINDOW, "--chunks", windows, "--json")
    return json.loads(artifact.run("eval", *options).stdout)["perplexity"]


@pytest.mark.parametrize("name", MODELS)
def test_greedy_text(compiler, hub_model, name):
    prompt, count = "The three largest cities of Europe are", 32
    model, tokenizer = load(hub_model(name))
    tokens = model.generate(
        **tokenizer(prompt, return_tensors="pt"),
        do_sample=False,
        repetition_penalty=1.0,
        max_new_tokens=count,
    )
    expected = tokenizer.decode(tokens[0], skip_special_tokens=True)
    options = ("-p", prompt, "-n", count, "--temp", 0, "--repetition-penalty", 1)
    assert compiler(hub_model(name)).run("run", *options).stdout == expected + "\n"


@pytest.mark.parametrize(
    ("options", "tolerance"), [((), 0.005), (("--quant", "int8"), 0.01)]
)
@pytest.mark.parametrize("name", MODELS)
def test_perplexity(compiler, hub_model, test_data, name, options, tolerance):
    folder, text = hub_model(name), test_data / "text" / "alice29.txt"
    expected = reference_perplexity(folder, text)
    assert perplexity(compiler(folder, *options), text) == pytest.approx(
        expected, rel=tolerance
    )


@pytest.mark.parametrize("name", MODELS)
def test_int8_cache_keeps_the_perplexity(compiler, hub_model, test_data, name):
    folder, text = hub_model(name), test_data / "text" / "alice29.txt"
    assert perplexity(compiler(folder, "--kv", "int8"), text) == pytest.approx(
        reference_perplexity(folder, text), rel=0.005
    )


@pytest.mark.parametrize(("name", "text", "windows", "bound"), Q4_0_PERPLEXITIES)
def test_int4_is_no_worse_than_q4_0(
    compiler, hub_model, test_data, name, text, windows, bound
):
    artifact = compiler(hub_model(name), "--quant", "int4")
    assert perplexity(artifact, test_data / "text" / text, windows) <= bound
