"""Times llmc beside llama.cpp on the CPU, and prints the table of docs/speed.md.

Both read the same GGUF file, in alternating runs. GPTQ and AWQ, which llama.cpp cannot
read, are timed beside llmc's own Q4_0. The exit status is 1 if a ratio misses its goal.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cpu_cases import CASES, GROUPED_FORMATS, Q4_0_FORMAT, ROOT, SHAPES, Case, Timing
from engines import (
    PHASES,
    Speeds,
    Work,
    alternate,
    run,
    time_batched_bench,
    time_bench,
    time_llama_bench,
)
from random_gguf import write_random_model

Engine = Callable[[Work], Speeds]


@dataclass(frozen=True)
class Bench:
    """Makes each file in `folder` when it is first needed."""

    llmc: Path
    llama_bench: Path
    folder: Path
    #: Takes the place of every random model.
    model: Path | None

    def get_model(self, shape: str, mix: str) -> Path:
        path = self.model or self.folder / f"{shape}-{mix}.gguf"
        if not self.model and not path.exists():
            write_random_model(SHAPES[shape], mix, path)
        return path

    def get_graph(self, shape: str, name: str) -> Path:
        """That of the Q4_0 file, with every matrix in the format `name`."""
        path = self.folder / f"{shape}-{name}-graph.mlir"
        graph = run(
            self.llmc, "compile", self.get_model(shape, "Q4_0"), "--emit", "llm"
        )
        if Q4_0_FORMAT not in graph:
            sys.exit(f"{name} is timed beside Q4_0, and the model has none")
        path.write_text(
            graph.replace(Q4_0_FORMAT, GROUPED_FORMATS.get(name, Q4_0_FORMAT))
        )
        return path

    def start_llmc(self, model: Path, threads: int, *options: str) -> Engine:
        artifact = self.folder / f"{model.stem}.llmc"
        if (
            self.model
            or not artifact.exists()
            or artifact.stat().st_mtime < self.llmc.stat().st_mtime
        ):
            run(
                self.llmc, "compile", model, *options, "--target", "cpu", "-o", artifact
            )
        command = (self.llmc, "bench", artifact, "-t", threads, "--json")
        return lambda work: time_bench(work, *command)

    def time_peer(self, model: Path, threads: int, work: Work) -> Speeds:
        options = ("-m", model, "-t", threads)
        if work.sequences > 1:
            program = self.llama_bench.with_name("llama-batched-bench")
            return time_batched_bench(work, program, *options, "-tb", threads)
        # Its warm-up is the whole prompt, of which a long one has no need.
        warm_up = ["--no-warmup"] * (work.prefill > 512)
        return time_llama_bench(work, self.llama_bench, *options, *warm_up)

    def get_engines(self, case: Case) -> tuple[Engine, Engine]:
        """llmc, and what it is held against."""
        if case.format in GROUPED_FORMATS:
            own, other = (
                self.start_llmc(
                    self.get_graph(case.shape, name),
                    case.threads,
                    "--weights",
                    "random",
                )
                for name in (case.format, "Q4_0")
            )
            return own, other
        model = self.get_model(case.shape, case.format)
        peer = partial(self.time_peer, model, case.threads)
        return self.start_llmc(model, case.threads), peer

    def describe_peer(self) -> str:
        cache = self.llama_bench.resolve().parents[1] / "CMakeCache.txt"
        if not cache.exists():
            sys.exit(f"{cache} is missing; name llama-bench in its build folder")
        pattern = (
            r"^(CMAKE_BUILD_TYPE|GGML_(?:NATIVE|CPU_REPACK|LLAMAFILE|OPENMP)):\w+(=.*)"
        )
        flags = list(map("".join, re.findall(pattern, cache.read_text(), re.MULTILINE)))
        if "GGML_NATIVE=ON" not in flags:
            sys.exit("llama.cpp is no fair peer unless it is built with GGML_NATIVE=ON")
        options = ("-m", self.get_model("135M", "Q4_0"), "-p", 1, "-n", 0, "-o", "json")
        (row,) = json.loads(run(self.llama_bench, *options, "-t", 1, "-r", 1))
        return f"llama.cpp {row['build_commit']}, `{' '.join(flags)}`, on {row['cpu_info']}"


def measure(engines: tuple[Engine, Engine], timing: Timing) -> tuple[str, str, bool]:
    """The phase, its cells of the table, and whether it meets its goal."""
    work = timing.work
    phase = "prefill" if work.prefill else "decode"
    runs = dict(zip(("own", "other"), (partial(e, work) for e in engines), strict=True))
    speeds = alternate(runs, timing.rounds)
    own, other = speeds["own", phase], speeds["other", phase]
    passes = own / other >= timing.goal
    size = f"{work.prefill or work.decode} \N{MULTIPLICATION SIGN} {timing.rounds}"
    ratio = f"{own / other:.2f}" + ("" if passes else f", goal {timing.goal}")
    return phase, f"{size} | {own:.1f} / {other:.1f} | {ratio}", passes


def compare(bench: Bench, cases: list[Case], rounds: int | None) -> bool:
    print(bench.describe_peer(), end="\n\n")
    print("| Case | Prefill | Tokens/s | Ratio | Decode | Tokens/s | Ratio |")
    print("|---" * 7 + "|")
    verdicts = []
    for case in cases:
        engines, cells = bench.get_engines(case), dict.fromkeys(PHASES, "| |")
        for timing in case.timings:
            timing = replace(timing, rounds=rounds or timing.rounds)
            phase, cells[phase], passes = measure(engines, timing)
            verdicts.append(passes)
        print("|", " | ".join([case.name, *cells.values()]), "|", flush=True)
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_bench", type=Path, help="in its build folder")
    parser.add_argument("--llmc", type=Path, default=ROOT / "build" / "bin" / "llmc")
    parser.add_argument("--cases", default="", help="a pattern for their names")
    parser.add_argument("--model", type=Path, help="a GGUF file, for the first case")
    parser.add_argument("--rounds", type=int, help="in place of each case's own")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the files")
    options = parser.parse_args()
    cases = [case for case in CASES if re.search(options.cases, case.name)]
    if not cases:
        parser.error(f"no case is named like {options.cases}")
    if options.model:
        cases = [replace(cases[0], shape=options.model.stem, format="")]
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(options.llmc, options.llama_bench, folder, options.model)
        return 0 if compare(bench, cases, options.rounds) else 1


if __name__ == "__main__":
    sys.exit(main())
