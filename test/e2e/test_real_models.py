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


def perplexity(artifact, text_file, windows=WINDOWS, window=WINDOW):
    options = ("--text", text_file, "--context", window, "--chunks", windows, "--json")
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
