"""The bundle's `check` script on the emulator, with the build's own programs."""

import json
import os
import re
import shutil
import sys

import numpy as np
import pytest
from bundle_cases import save_case
from harness import BIN_DIR, ROOT, run
from real_shapes import llama

CASE = "kernel-lone-activations"
TINY = llama(32, 32, 1, 1, 32, num_attention_heads=1, max_position_embeddings=1024)


@pytest.fixture
def bundle(tmp_path, ptxas_12):
    """An unpacked bundle of one case."""
    folder = tmp_path / "a bundle"
    programs = folder / "payload" / "bin"
    programs.mkdir(parents=True)
    for program in (BIN_DIR / "llmc", BIN_DIR / "llmc-compare-logits", ptxas_12):
        (programs / program.name).symlink_to(program)
    save_case(CASE, folder / "payload" / "cases")
    for script in ("check", "llmc", "steps.sh"):
        shutil.copy(ROOT / "test" / "bundle" / script, folder)
    (folder / "payload" / "scripts").symlink_to(ROOT / "test" / "bench")
    return folder


def check(bundle, *emulator, steps="cases", options=(), **settings):
    command = (bundle / "check", "--work", bundle / "work", "--steps", steps, *options)
    return run("llmc-emulate", "--ir", bundle, *emulator, "--", *command, **settings)


def write_program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def save_config(folder, config):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))


def test_runs_the_cards_cubin_and_the_ptx_of_sm_86(bundle):
    result = check(bundle, "--gpus", "sm_90", "--log", bundle / "log")
    assert "1 of 1 passed on sm_90" in result.stdout
    lines = (bundle / "log").read_text().splitlines()
    loads = {re.sub(r"-\w+", "", line) for line in lines if line.startswith("load")}
    assert loads == {"load sm_90.cubin", "load sm_86.ptx"}


def test_runs_a_split_case_on_one_card(bundle):
    save_case("model-split", bundle / "payload" / "cases")
    result = check(bundle, "--gpus", "sm_86", options=("--only", "model-split"))
    assert "1 of 1 passed" in result.stdout


def test_runs_a_benchmark(bundle):
    save_config(bundle / "payload" / "benchmarks" / "tiny", TINY)
    emulator = ("--gpus", "sm_86", "--processors", 1)
    result = check(bundle, *emulator, steps="bench")
    assert "decode" in result.stdout
    assert "2 of 2 passed" in result.stdout


@pytest.mark.parametrize("status", [0, 1])
def test_follows_the_sanitizers_verdict(bundle, status):
    script = f'echo $2 >>"{bundle}/tools"; shift 6; "$@" && exit {status}'
    write_program(bundle / "compute-sanitizer", script)
    path = os.environ | {"PATH": f"{bundle}:{os.environ['PATH']}"}
    check(bundle, "--gpus", "sm_86", steps="sanitizer", status=status, env=path)
    tools = set((bundle / "tools").read_text().split())
    assert tools == ({"memcheck"} if status else {"memcheck", "racecheck"})


def test_fails_a_named_step_that_cannot_run(bundle):
    result = check(bundle, "--gpus", "sm_86", steps="cases,accuracy", status=1)
    assert "NOT RUN: accuracy" in result.stdout


@pytest.mark.parametrize(("speed", "status"), [(1e-9, 0), (1e9, 1)])
def test_judges_against_the_peer(bundle, speed, status):
    """A stand-in is far too slow or too fast, in the fields of llama-bench's JSON."""
    save_config(bundle / "payload" / "shapes" / "Llama-3.2-1B", TINY)
    rows = [
        {"n_prompt": n, "flash_attn": flash, "gpu_info": "H100", "samples_ts": [rate]}
        for n in (512, 0)
        for flash, rate in enumerate([1e-10, speed])
    ]
    write_program(bundle / "llama-bench", f"echo '{json.dumps(rows)}'")
    write_program(
        bundle / "python",
        'case "$2" in *"import torch"*) exit 1; esac\n'
        f'exec {sys.executable} "$@" -p 20 -n 1 -r 1 --rounds 1',
    )
    peers = ("--llama-cpp", bundle, "--python", bundle / "python", "--only", "*1B")
    result = check(
        bundle, "--gpus", "sm_86", steps="peers", options=peers, status=status
    )
    assert f"{2 * status} targets not met, 0 not measured" in result.stdout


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


def test_divergence_takes_the_second_half(tmp_path):
    files = (tmp_path / "actual.npy", tmp_path / "expected.npy")
    np.save(files[0], np.log(np.float32([[9, 1], [3, 1]])))
    np.save(files[1], np.float32([[0, 0], [5, 5]]))
    # (ln(0.5 / 0.75) + ln(0.5 / 0.25)) / 2
    assert (
        run("llmc-compare-logits", *files, 0.144, "--divergence").stdout == "1.4e-01\n"
    )
    run("llmc-compare-logits", *files, 0.143, "--divergence", status=1)


@pytest.mark.parametrize("weights", ["bf16", "int4"])
def test_pytorchs_model_runs_on_the_cpu(weights):
    import torch_llama

    config = llama(128, 128, 1, 1, 64, num_attention_heads=2)
    model = torch_llama.Llama(config, getattr(torch_llama, f"{weights}_linear"))
    logits = model.prepare(sequences=2, tokens=3, depth=5)()
    assert logits.shape == (2, 64)
    assert 0.1 < logits.std() < 10
