"""The bundle's `check` script on the emulator, with the build's own programs."""

import json
import re
import shutil

import numpy as np
import pytest
from bundle_cases import save_case
from harness import BIN_DIR, ROOT, run
from real_shapes import llama

CASE = "kernel-lone-activations"


@pytest.fixture
def bundle(tmp_path, ptxas_12):
    """An unpacked bundle of one case."""
    folder = tmp_path / "a bundle"
    programs = folder / "payload" / "bin"
    programs.mkdir(parents=True)
    for program in (BIN_DIR / "llmc", BIN_DIR / "llmc-compare-logits", ptxas_12):
        (programs / program.name).symlink_to(program)
    save_case(CASE, folder / "payload" / "cases")
    shutil.copy(ROOT / "test" / "bundle" / "check", folder)
    return folder


def check(bundle, *emulator, options=(), status=0):
    command = (bundle / "check", "--work", bundle / "work", *options)
    return run("llmc-emulate", "--ir", bundle, *emulator, "--", *command, status=status)


def test_runs_the_cards_cubin_and_the_ptx_of_sm_86(bundle):
    result = check(bundle, "--gpus", "sm_90", "--log", bundle / "log")
    assert "1 of 1 passed on sm_90" in result.stdout
    lines = (bundle / "log").read_text().splitlines()
    loads = {re.sub(r"-\w+", "", line) for line in lines if line.startswith("load")}
    assert loads == {"load sm_90.cubin", "load sm_86.ptx"}


def test_runs_a_benchmark(bundle):
    model = bundle / "payload" / "benchmarks" / "tiny"
    model.mkdir(parents=True)
    config = llama(32, 32, 1, 1, 32, num_attention_heads=1)
    (model / "config.json").write_text(json.dumps(config))
    emulator = ("--gpus", "sm_86", "--processors", 1)
    result = check(bundle, *emulator, options=("--only", "tiny"))
    assert "decode" in result.stdout
    assert "2 of 2 passed" in result.stdout


def test_fails_on_an_error_beyond_the_tolerance(bundle):
    with (bundle / "payload" / "cases" / CASE / "case.sh").open("a") as settings:
        settings.write("tolerance=0\n")
    assert f"FAILED {CASE}" in check(bundle, "--gpus", "sm_86", status=1).stdout


def test_fails_with_no_gpu(bundle):
    assert "found no GPU" in check(bundle, status=1).stderr
    result = check(bundle, options=("--target", "sm_86"), status=1)
    assert "0 of 1 passed" in result.stdout


@pytest.mark.parametrize(
    ("last_row", "printed", "status"),
    [([3, 4.01], "2.0e-03", 0), ([3, 4.1], "2.0e-02", 1), ([3, np.nan], "nan", 1)],
)
def test_comparison_takes_the_worst_row(tmp_path, last_row, printed, status):
    files = (tmp_path / "actual.npy", tmp_path / "expected.npy")
    for file, row in zip(files, (last_row, [3, 4]), strict=True):
        np.save(file, np.float32([[1000, 1000], row, [1, 1]]))
    result = run("llmc-compare-logits", *files, 5e-3, status=status)
    assert result.stdout.strip() == printed
