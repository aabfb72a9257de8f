"""One artifact under `mpirun`, with all ranks on this machine's loopback."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import BIN_DIR, relative_error, run, token_arguments
from safetensors.torch import load_file

pytestmark = pytest.mark.skipif(
    not (shutil.which("mpirun") and (BIN_DIR.parent / "lib/libllmc-mpi.so").exists()),
    reason="needs Open MPI, and a build with it",
)

# TCP is what ranks on different machines use.
MPIRUN = (
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,tcp"),
    *("--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"),
)
LLMC = BIN_DIR / "llmc-rt"


def mpirun(*words: object, status: int = 0) -> subprocess.CompletedProcess:
    """`run` looks in the project's folder, unless the path is absolute."""
    program = shutil.which(MPIRUN[0])
    return run(program, *MPIRUN[1:], *words, status=status, timeout=300)


def emulate(artifact, cards: int, *flags: object) -> tuple:
    gpus = ("--gpus", ",".join([artifact.target] * cards), "--ir", artifact.temps)
    return (BIN_DIR / "llmc-emulate", *gpus, *flags, "--")


@pytest.fixture(scope="module")
def case(tiny_model):
    return tiny_model("llama")


@pytest.fixture(scope="module")
def split(compiler, case):
    return lambda options, **target: compiler(
        case.model, *case.options, *options.split(), **target
    )


@pytest.mark.parametrize(
    ("options", "ranks"), [("--pp 2", 2), ("--tp 2", 2), ("--tp 2 --pp 2", 3)]
)
def test_ranks_give_the_logits_of_one_process(split, case, tmp_path, options, ranks):
    artifact, output = split(options), tmp_path / "logits.npy"
    words = ("eval", artifact.path, *token_arguments(case.sequences), "--batch", 7)
    mpirun("-n", ranks, LLMC, *words, "--logits", output)
    assert np.array_equal(
        np.load(output), artifact.logits(case.sequences, "--batch", 7)
    )
    assert relative_error(np.load(output), case.expected) < case.tolerance


def test_ranks_take_different_cards_and_print_one_sampled_text(split, tmp_path):
    artifact, sizes = split("--pp 2", target="gfx1100"), tmp_path / "sizes"
    words = ("run", artifact.path, "--tokens", "1,2,3,4,5", "--batch", 2, "-n", 5)
    words += ("--temp", 1, "--ignore-eos")
    result = mpirun(
        "-n", 2, *emulate(artifact, 2, "--allocations", sizes), LLMC, *words
    )
    assert {line.split()[1] for line in sizes.read_text().splitlines()} == {"0", "1"}
    (seed,) = re.findall(r"seed (\d+)", result.stderr)
    alone = run(*emulate(artifact, 2), LLMC, *words, "--seed", seed)
    assert result.stdout == alone.stdout


def test_ranks_with_unequal_parts_take_different_cards(split, tmp_path):
    artifact, sizes = split("--tp 3", target="gfx1100"), tmp_path / "sizes"
    words = ("run", artifact.path, "--tokens", 1, "-n", 1)
    mpirun("-n", 2, *emulate(artifact, 3, "--allocations", sizes), LLMC, *words)
    assert len({line.split()[1] for line in sizes.read_text().splitlines()}) == 3


def test_bench_runs_and_a_profile_is_refused(split):
    words = ("-n", 2, LLMC, "bench", split("--pp 2").path, "-p", 9, "-n", 2, "-r", 1)
    assert json.loads(mpirun(*words, "--json").stdout)["decode_tps"] > 0
    assert "cannot profile" in mpirun(*words, "--profile", status=1).stderr


def test_each_rank_reads_only_its_own_weights(split, case, tmp_path):
    intact = split("--pp 2").path.read_bytes()
    tensors = load_file(case.model / "model.safetensors")

    def damage(name: str) -> Path:
        weights = tensors[f"model.{name}.weight"].float().numpy().tobytes()
        assert intact.count(weights) == 1
        (tmp_path / name).write_bytes(intact.replace(weights, bytes(len(weights))))
        return tmp_path / name

    def generate(first: Path, second: Path, status: int) -> str:
        rank = ("-n", 1, LLMC, "run", "--tokens", 1, "-n", 2)
        return mpirun(*rank, first, ":", *rank, second, status=status).stderr

    # Rank 0 has the last stage.
    early, late = damage("layers.0.input_layernorm"), damage("norm")
    generate(early, late, status=0)
    error = generate(early, early, status=1)
    assert "rank 1: slot 0" in error
    assert "does not match its checksum" in error
    assert "differs from rank 0's" in generate(early, split("--tp 2").path, status=1)


def test_more_ranks_than_slots_are_refused(split):
    words = (LLMC, "run", split("--pp 2").path, "--tokens", 1)
    error = mpirun("-n", 3, *words, status=1).stderr
    assert error.count("3 ranks cannot share a model that is split over 2") == 1


@pytest.mark.parametrize(
    ("rank", "fate", "message"),
    [
        (1, signal.SIGKILL, "signal 9"),
        # A machine that hangs, or a cut cable, looks like this.
        (1, signal.SIGSTOP, "rank 1 is lost"),
        (0, signal.SIGSTOP, "rank 0 is lost"),
    ],
)
def test_a_lost_rank_ends_the_run(split, tmp_path, rank, fate, message):
    artifact, log = split("--pp 2", target="gfx1100"), tmp_path / "log"
    log.touch()
    leave_id = ("sh", "-c", 'echo $$ > "$0/$OMPI_COMM_WORLD_RANK"; exec "$@"', tmp_path)
    command = (
        *(*MPIRUN, "-n", 2, *leave_id, *emulate(artifact, 1, "--hollow", "--log", log)),
        *(LLMC, "bench", artifact.path, "-p", 0, "-r", 10**9, "--rank-timeout", 3),
    )
    with subprocess.Popen(map(str, command), stderr=subprocess.PIPE, text=True) as job:
        try:
            while "download 4\n" not in log.read_text():
                assert job.poll() is None, job.stderr.read()
                time.sleep(0.05)
            os.kill(int((tmp_path / str(rank)).read_text()), fate)
            _, error = job.communicate(timeout=120)
        finally:
            job.terminate()
    assert job.returncode != 0
    assert message in error
