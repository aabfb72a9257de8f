"""Times what a user waits for besides a model's steps, as docs/latency.md reports it.

It runs on two cores, and needs GNU time and the packages of test/requirements.txt.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import cpu_cases
import latency_api as api
from engines import Work, run, run_bench
from harness import BIN_DIR
from random_gguf import write_random_model
from random_safetensors import write_random_folder
from real_shapes import REAL_SHAPES

LLMC = BIN_DIR / "llmc"
SHAPES: dict[str, dict[str, Any]] = {
    **{name: cpu_cases.SHAPES[name] for name in ("135M", "0.5B", "1B")},
    "8B": REAL_SHAPES["Llama-3.1-8B"],
}
PARTS = ("compile", "start", "threads", "tokenize", "sample")
PROMPT = "The default value of the second argument is"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def time_command(*command: object) -> float:
    return api.time_call(lambda: run(*command))


class Bench:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.shapes, self.rounds = folder, options.shapes, options.rounds

    def compile_from(self, shape: str, source: str, artifact: Path) -> list[str]:
        """Returns the sizes of both files, the seconds and the peak memory."""
        model = self.folder / ("model.gguf" if source == "Q4_K_M" else "model")
        if source == "Q4_K_M":
            write_random_model(SHAPES[shape], source, model)
        else:
            write_random_folder(SHAPES[shape], source, model)
            api.train_tokenizer("byte-level").save(str(model / "tokenizer.json"))
        os.sync()
        size = sum(file.stat().st_size for file in (model, *model.glob("*")))
        report = self.folder / "time.txt"
        quantize = ("--quant", "int4") if source == "bf16" else ()
        command = (LLMC, "compile", model, *quantize, "--target", "x86-64-v3")
        run("time", "-f", "%e %U %S %M", "-o", report, *command, "-o", artifact)
        shutil.rmtree(model) if model.is_dir() else model.unlink()
        wall, user, system, kibibytes = map(float, report.read_text().split())
        sizes = [f"{each / 1e9:.2f}" for each in (size, artifact.stat().st_size)]
        return [
            *sizes,
            f"{wall:.1f}",
            f"{user + system:.1f}",
            f"{kibibytes / 1024:.0f}",
        ]

    def locate(self, shape: str, source: str = "bf16") -> Path:
        return self.folder / f"{shape}-{source}.llmc"

    def artifact(self, shape: str) -> Path:
        if not self.locate(shape).exists():
            self.compile_from(shape, "bf16", self.locate(shape))
        return self.locate(shape)

    def compile(self) -> None:
        sizes = ("Checkpoint, GB", "Artifact, GB")
        print_header("Shape", "From", *sizes, "Seconds", "CPU seconds", "Peak, MiB")
        for shape in self.shapes:
            # Their blocks must divide the width.
            blocked = ("Q4_K_M", "GPTQ") * (SHAPES[shape]["hidden_size"] % 256 == 0)
            for source in (*blocked, "bf16"):
                path = self.locate(shape, source)
                print_row(shape, source, *self.compile_from(shape, source, path))
                if source in blocked:
                    path.unlink()

    def start(self) -> None:
        print_header(
            "Shape", "`llmc run`, s", "`llmc-rt run`, s", "C API, s", "Of it loading"
        )
        for shape in self.shapes:
            path, turns = self.artifact(shape), range(self.rounds)
            commands = [
                [
                    time_command(program, "run", path, "-p", PROMPT, "-n", 1)
                    for _ in turns
                ]
                for program in (LLMC, BIN_DIR / "llmc-rt")
            ]
            calls = zip(*(api.time_first_token(path) for _ in turns), strict=True)
            medians = map(statistics.median, (*commands, *calls))
            print_row(shape, *(f"{seconds:.3f}" for seconds in medians))

    def threads(self) -> None:
        spinner = (sys.executable, "-c", "while True: pass")
        twin = (LLMC, "bench", self.artifact("135M"), "-p", 0, "-r", 100000)
        # The first of each is the one that asks for no more than is free.
        loads = {
            "Nothing": ((), (2, 4, 8, 64)),
            "A busy loop": (spinner, (1, 2, 64)),
            "Another llmc": (twin, (1, 2)),
        }
        print_header("Shape", "Also running", "`-t`", "Prefill", "Decode", "Cost")
        for shape, work in (("135M", Work(64, 48)), ("1B", Work(24, 12))):
            command = (LLMC, "bench", self.artifact(shape), "--json")
            for load, (other, counts) in loads.items():
                with running(other):
                    runs = [
                        [run_bench(work, *command, "-t", count) for count in counts]
                        for _ in range(self.rounds)
                    ]
                speeds = [
                    [
                        statistics.median(r[key] for r in each)
                        for key in ("prefill_tps", "decode_tps")
                    ]
                    for each in zip(*runs, strict=True)
                ]
                for count, own in zip(counts, speeds, strict=True):
                    cost = max(a / b for a, b in zip(speeds[0], own, strict=True))
                    print_row(
                        shape, load, count, *(f"{x:.1f}" for x in own), f"{cost:.2f}"
                    )
        idle = api.time_idleness(self.artifact("135M"))
        print(
            f"\nIn the second after a step, a session took {idle * 1e3:.1f} ms of CPU time."
        )

    def tokenize(self) -> None:
        sizes = (1_000_000, 10_000_000)
        print_header(
            "Style",
            "Text",
            "tokenizers, 1 MB",
            "C API, 1 MB",
            "10 MB",
            "Command, 1 MB",
            "10 MB",
        )
        tiny = SHAPES["135M"] | {"num_hidden_layers": 1}
        for style in api.STYLES:
            model, artifact = self.folder / style, self.folder / f"{style}.llmc"
            write_random_folder(tiny, "bf16", model)
            reference = api.train_tokenizer(style)
            reference.save(str(model / "tokenizer.json"))
            run(LLMC, "compile", model, "--target", "x86-64-v3", "-o", artifact)
            for kind, text in api.list_texts().items():
                seconds = api.time_encoding(
                    model, reference, [text[:size] for size in sizes]
                )
                for size in sizes:
                    (file := model / "text.txt").write_text(text[:size])
                    seconds.append(time_command(LLMC, "tokenize", artifact, "-f", file))
                print_row(style, kind, *(f"{each:.2f}" for each in seconds))

    def sample(self) -> None:
        step, rows = api.time_sampling(
            self.artifact("0.5B"), SHAPES["0.5B"]["vocab_size"]
        )
        print_header("Settings", *api.SPREADS)
        for name, seconds in rows.items():
            print_row(name, *(f"{x * 1e6:.0f} µs, {x / step:.1%}" for x in seconds))
        print(f"\nA step took {step * 1e3:.2f} ms.")


@contextmanager
def running(command: tuple[object, ...]) -> Iterator[None]:
    """Keeps `command`, unless it is empty, running in the background."""
    if not command:
        yield
        return
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL
    ) as process:
        try:
            time.sleep(0.3)
            yield
            if process.poll() is not None:
                sys.exit(f"{command[0]} ended early, so the figures mean nothing")
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--shapes",
        nargs="+",
        choices=SHAPES,
        default=("135M", "1B", "8B"),
        help="to compile and start; 8B takes 22 GB in the temporary folder",
    )
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options)
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
