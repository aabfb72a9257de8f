"""The rows of the table in docs/speed.md, sized to take about twelve minutes in all."""

import sys
from dataclasses import dataclass
from pathlib import Path

from engines import Work

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "test" / "e2e"))

from real_shapes import REAL_SHAPES, llama  # noqa: E402

SMALL = {"tie_word_embeddings": True, "max_position_embeddings": 8192}
SHAPES = {
    "135M": llama(576, 1536, 30, 3, 49152, num_attention_heads=9, **SMALL),
    "0.5B": llama(896, 4864, 24, 2, 151936, num_attention_heads=14, **SMALL),
    "1B": REAL_SHAPES["Llama-3.2-1B"],
    "7B": REAL_SHAPES["Llama-2-7B"],
    # An eighth of the layers, and of the head to keep its share.
    "Experts": REAL_SHAPES["Qwen3-30B-A3B"]
    | {"num_hidden_layers": 6, "vocab_size": 18992},
}

#: The formats that llama.cpp cannot read, as the `llm` dialect spells them.
GROUPED_FORMATS = {
    "GPTQ": "si4, scales [<f16 per [1, 128]>]",
    "AWQ": "ui4, scales [<f16 per [1, 128]>], zero <ui4 per [1, 128]>",
}
Q4_0_FORMAT = "si4, scales [<f16 per [1, 32]>]"


@dataclass(frozen=True)
class Timing:
    """One phase of a row."""

    work: Work
    rounds: int
    #: The least ratio that passes.
    goal: float


def prefill(tokens: int, rounds: int, goal: float = 1.3, **more: int) -> Timing:
    return Timing(Work(prefill=tokens, decode=0, **more), rounds, goal)


def decode(tokens: int, rounds: int, goal: float = 1.3, **more: int) -> Timing:
    return Timing(Work(prefill=0, decode=tokens, **more), rounds, goal)


@dataclass(frozen=True)
class Case:
    shape: str
    format: str
    timings: tuple[Timing, ...]
    remark: str = ""
    threads: int = 2

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.shape, self.format, self.remark)))


CASES = [
    Case("1B", "Q4_0", (prefill(512, 3, goal=2), decode(32, 7, goal=2))),
    Case("1B", "Q4_K_M", (prefill(512, 3, goal=1.7), decode(32, 7, goal=1.7))),
    *(
        Case("1B", name, (prefill(128, 3, goal=1), decode(32, 5, goal=1)))
        for name in GROUPED_FORMATS
    ),
    *(
        Case("1B", name, (prefill(64, 3, goal), decode(16, 3, goal)))
        for name, goal in {"Q6_K": 1.3, "Q8_0": 1.3, "F16": 1, "BF16": 1}.items()
    ),
    Case("135M", "Q4_0", (prefill(256, 3), decode(64, 5))),
    Case("0.5B", "Q4_0", (prefill(128, 3), decode(32, 5))),
    Case("7B", "Q4_0", (prefill(32, 1), decode(8, 3))),
    Case("Experts", "Q4_0", (prefill(128, 3), decode(32, 5))),
    Case("1B", "Q4_0", (prefill(8, 5, repetitions=3),), "a short prompt"),
    Case("1B", "Q4_0", (prefill(64, 3),), "a medium prompt"),
    Case("135M", "Q4_0", (prefill(4096, 1),), "a long prompt"),
    Case("135M", "Q4_0", (decode(16, 1, depth=4096, repetitions=5),), "at depth 4,096"),
    Case("1B", "Q4_0", (decode(8, 3, sequences=8),), "8 sequences"),
    Case("1B", "Q4_0", (prefill(32, 3), decode(16, 3)), "1 thread", threads=1),
]
