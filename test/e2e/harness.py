"""Runs llmc: compiles models, and runs artifacts on the CPU or an emulated GPU."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BIN_DIR = Path(os.environ.get("LLMC_BIN_DIR", ROOT / "build" / "bin")).resolve()

CPU_TARGETS = ("x86-64", "x86-64-v3")
GPU_TARGETS = ("sm_86", "sm_89", "sm_90", "gfx1100")
TARGETS = CPU_TARGETS + GPU_TARGETS

Tokens = Sequence[int]


def run(
    program: str, *arguments: object, status: int = 0, **options
) -> subprocess.CompletedProcess:
    """Runs one of the project's programs, which must exit with `status`."""
    command = [str(BIN_DIR / program), *map(str, arguments)]
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 900} | options
    result = subprocess.run(command, check=False, **options)
    shown = " ".join(word[:200] for word in command)
    assert result.returncode == status, (
        f"{shown}\nexit {result.returncode}\n{result.stderr}"
    )
    return result


def llmc(*arguments: object, **options) -> subprocess.CompletedProcess:
    return run("llmc", *arguments, **options)


def token_arguments(sequences: Sequence[Tokens]) -> list[str]:
    return [word for ids in sequences for word in ("--tokens", ",".join(map(str, ids)))]


def is_for_gpus(targets: str) -> bool:
    return targets.split(",")[0] in GPU_TARGETS


@dataclass(frozen=True)
class Artifact:
    """A compiled model, and what the emulator needs to run it."""

    path: Path
    target: str
    temps: Path

    def on(self, *cards: str) -> "Artifact":
        """The same file, to be run with these emulated cards."""
        return replace(self, target=",".join(cards))

    def run(self, command: str, *arguments: object, emulator=(), **options):
        """`llmc COMMAND FILE ARGUMENTS`. `emulator` holds further flags of llmc-emulate."""
        words = (command, self.path, *arguments)
        if not is_for_gpus(self.target):
            return llmc(*words, **options)
        emulator = ("--gpus", self.target, "--ir", self.temps, *emulator)
        return run("llmc-emulate", *emulator, "--", BIN_DIR / "llmc", *words, **options)

    def logits(
        self, sequences: Sequence[Tokens], *arguments: object, **options
    ) -> np.ndarray:
        """A row for each token, one sequence after another."""
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "logits.npy"
            self.run(
                "eval",
                *token_arguments(sequences),
                "--logits",
                output,
                *arguments,
                **options,
            )
            return np.load(output)


class Compiler:
    """Compiles each combination of model, target and options once, into `folder`."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.artifacts: dict[tuple[str, ...], Artifact] = {}

    def __call__(
        self, model: object, *options: object, target: str = "x86-64-v3"
    ) -> Artifact:
        arguments = tuple(map(str, (model, "--target", target, *options)))
        if arguments not in self.artifacts:
            folder = Path(tempfile.mkdtemp(prefix=f"{target}-", dir=self.folder))
            artifact = Artifact(folder / "model.llmc", target, folder / "temps")
            temps = ("--save-temps", artifact.temps) if is_for_gpus(target) else ()
            llmc("compile", *arguments, *temps, "-o", artifact.path)
            self.artifacts[arguments] = artifact
        return self.artifacts[arguments]


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The worst row's distance from its expected row, over that row's length."""
    assert actual.shape == expected.shape
    distance = np.linalg.norm(actual.astype(np.float64) - expected, axis=1)
    return float(np.max(distance / np.linalg.norm(expected, axis=1)))


@dataclass(frozen=True)
class Case:
    """A model, some sequences, and the logits that a reference gives for them."""

    model: Path
    options: tuple[str, ...]
    sequences: Sequence[Tokens]
    expected: np.ndarray
    tolerance: float
    #: Tokens in a step, for each of the runs that make up the case.
    batches: tuple[int, ...]

    def check(self, compiler: Compiler, target: str) -> None:
        artifact = compiler(self.model, *self.options, target=target)
        errors = {
            batch: relative_error(
                artifact.logits(self.sequences, "--batch", batch), self.expected
            )
            for batch in self.batches
        }
        assert all(error < self.tolerance for error in errors.values()), (
            f"by batch: {errors}"
        )


#: With float activations, against f32 arithmetic.
FLOAT_TOLERANCE = 5e-3
#: Integer kernels, against a reference that is given the same codes.
INTEGER_TOLERANCE = 1e-4


def random_sequences(vocabulary: int, *lengths: int) -> list[list[int]]:
    random = np.random.default_rng(lengths)
    return [random.integers(vocabulary, size=length).tolist() for length in lengths]
