"""Lays out the checks of test/bundle: each case's files, and how to run it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import Case, token_arguments
from kernel_cases import KERNEL_CASES
from tiny_models import TINY_MODELS, model_case

#: Targets round different activations to int8 the other way, and layers spread that.
QUANTIZED_TOLERANCE = 0.1


def kernel_case(name: str, folder: Path) -> Case:
    return KERNEL_CASES[name](folder / "graph.mlir")


def quantized_case(name: str, quant: str, folder: Path) -> Case:
    return replace(
        model_case(name, folder),
        options=("--quant", quant),
        batches=(48, 46),
        tolerance=QUANTIZED_TOLERANCE,
    )


def split_case(folder: Path) -> Case:
    case = model_case("llama", folder)
    return replace(case, options=(*case.options, "--tp", "2"))


BUNDLE_CASES: dict[str, Callable[[Path], Case]] = {
    **{f"kernel-{name}": partial(kernel_case, name) for name in KERNEL_CASES},
    **{f"model-{name}": partial(model_case, name) for name in TINY_MODELS},
    **{
        f"model-{name}-{quant}": partial(quantized_case, name, quant)
        for name in ("llama-biased", "qwen3", "gpt2")
        for quant in ("int4", "int8")
    },
    "model-split": split_case,
}
# The archive has no room for these, which are large and much like others.
for large in (
    "model-gpt2-vocabulary",
    "kernel-feed-forward-BF16",
    "kernel-feed-forward-Q8_0",
):
    del BUNDLE_CASES[large]


def save_case(name: str, cases: Path) -> None:
    """Writes the folder that test/bundle/check reads."""
    folder = cases / name
    folder.mkdir(parents=True)
    case = BUNDLE_CASES[name](folder)
    settings = {
        "model": [case.model.name],
        "options": case.options,
        "tokens": token_arguments(case.sequences),
        "batches": case.batches,
        "tolerance": [case.tolerance],
    }
    lines = (
        f"{key}=({' '.join(map(str, words))})\n" for key, words in settings.items()
    )
    (folder / "case.sh").write_text("".join(lines))
