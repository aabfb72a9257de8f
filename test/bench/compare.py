"""Times llmc beside llama.cpp on one GGUF file, in alternating runs.

With no --model, the file has Llama-3.2-1B's shape and random Q4_0 weights.
The exit status is 1 if a ratio is below --goal.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
WIDTH, HIDDEN, LAYERS, HEADS, KEY_HEADS, VOCABULARY = 2048, 8192, 16, 32, 8, 128256


def write_random_model(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(8192)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("no_vocab")
    random = np.random.default_rng(0)

    def add_matrix(name: str, rows: int, columns: int) -> None:
        # A block is an f16 scale and 32 codes.
        blocks = random.integers(256, size=(rows * columns // 32, 18), dtype=np.uint8)
        scales = random.normal(scale=0.2 / columns**0.5, size=(len(blocks), 1))
        blocks[:, :2] = scales.astype(np.float16).view(np.uint8)
        kind = gguf.GGMLQuantizationType.Q4_0
        writer.add_tensor(f"{name}.weight", blocks.reshape(rows, -1), raw_dtype=kind)

    def add_norm(name: str) -> None:
        writer.add_tensor(f"{name}_norm.weight", np.ones(WIDTH, np.float32))

    add_matrix("token_embd", VOCABULARY, WIDTH)
    add_norm("output")
    keys = WIDTH // HEADS * KEY_HEADS
    for layer in range(LAYERS):
        add_norm(f"blk.{layer}.attn")
        add_norm(f"blk.{layer}.ffn")
        for name, rows in {"q": WIDTH, "k": keys, "v": keys, "output": WIDTH}.items():
            add_matrix(f"blk.{layer}.attn_{name}", rows, WIDTH)
        add_matrix(f"blk.{layer}.ffn_gate", HIDDEN, WIDTH)
        add_matrix(f"blk.{layer}.ffn_up", HIDDEN, WIDTH)
        add_matrix(f"blk.{layer}.ffn_down", WIDTH, HIDDEN)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def run_json(*command: object) -> Any:
    words = [str(word) for word in command]
    return json.loads(subprocess.check_output(words, stderr=subprocess.DEVNULL))


def compare(options: argparse.Namespace, folder: Path) -> bool:
    model, artifact = options.model or folder / "random.gguf", folder / "model.llmc"
    if not options.model:
        write_random_model(model)
    subprocess.check_call(
        [options.llmc, "compile", model, "--target", "cpu", "-o", artifact]
    )

    sizes = (
        "-p",
        options.p,
        "-n",
        options.n,
        "-d",
        options.d,
        "-t",
        options.t,
        "-r",
        1,
    )
    speeds: dict[str, dict[str, list[float]]] = {"prefill": {}, "decode": {}}
    for _ in range(options.rounds):
        ours = run_json(options.llmc, "bench", artifact, *sizes, "--json")
        for phase, runs in speeds.items():
            runs.setdefault("llmc", []).append(ours[f"{phase}_tps"])
        # The peer gets whichever kind of attention is faster in each phase.
        flash = ("-fa", "0,1", "-o", "json")
        for row in run_json(options.llama_bench, "-m", model, *sizes, *flash):
            runs = speeds["prefill" if row["n_prompt"] else "decode"]
            runs.setdefault(f"flash {row['flash_attn']}", []).append(row["avg_ts"])

    print("| Tokens/s | llmc | llama.cpp | Ratio |\n|---|---|---|---|")
    ratios = []
    for phase, runs in speeds.items():
        own = statistics.median(runs.pop("llmc"))
        peer = max(map(statistics.median, runs.values()))
        ratios.append(own / peer)
        print(f"| {phase} | {own:.1f} | {peer:.1f} | {ratios[-1]:.2f} |")
    return bool(min(ratios) >= options.goal)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_bench", type=Path, help="from a native llama.cpp")
    parser.add_argument("--llmc", type=Path, default=ROOT / "build" / "bin" / "llmc")
    parser.add_argument("--model", type=Path, help="a GGUF file")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--goal", type=float, default=1.3)
    for flag, default in {"-p": 512, "-n": 128, "-d": 0, "-t": 2}.items():
        parser.add_argument(flag, type=int, default=default, help="as in llmc bench")
    with tempfile.TemporaryDirectory() as folder:
        return 0 if compare(parser.parse_args(), Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
