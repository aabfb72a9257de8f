"""The runtime under QEMU, as CPUs that lack what the newer kernels use."""

import re

import pytest
from harness import BIN_DIR, run
from shipping import GREEDY, tool

#: QEMU's models: SSE2 alone; up to SSE4.2; AVX without F16C; F16C without AVX2.
OLD_CPUS = ("Opteron_G1", "Nehalem", "SandyBridge", "IvyBridge")


def run_as(cpu: str, *arguments: object, **options):
    return run(
        tool("qemu-x86_64"), "-cpu", cpu, BIN_DIR / "llmc-rt", *arguments, **options
    )


@pytest.mark.parametrize(
    ("cpu", "target"),
    [(cpu, "x86-64") for cpu in OLD_CPUS] + [("Haswell", "x86-64-v3")],
)
def test_the_best_kernels_give_the_right_text(stories, recorded_text, cpu, target):
    # Emulation is slow, so this stops short of the whole text.
    result = run_as(cpu, "run", stories.path, "-p", GREEDY[1], "-n", 40, "--temp", 0)
    assert len(result.stdout) > 100
    assert recorded_text.startswith(result.stdout.removesuffix("\n"))
    assert f"{target} on CPU" in result.stderr


def test_quantized_weights_and_sampling_need_only_sse2(compiler, test_data):
    model = test_data / "stories260K/stories260K-Q4_0.gguf"
    artifact = compiler(model, target="cpu")
    options = ("-p", "Zoë", "-n", 12, "--temp", 0.8, "--top-p", 0.9, "--seed", 1)
    native = artifact.run("run", *options, "--device", "x86-64")
    assert run_as("Opteron_G1", "run", artifact.path, *options).stdout == native.stdout


@pytest.mark.parametrize(
    ("cpu", "missing", "present"),
    [
        ("Nehalem", {"AVX", "AVX2", "F16C", "FMA"}, set()),
        ("IvyBridge", {"AVX2", "FMA"}, {"AVX", "F16C"}),
    ],
)
def test_newer_kernels_are_refused_by_feature(
    compiler, test_data, cpu, missing, present
):
    model = test_data / "stories260K/stories260K-f32.gguf"
    artifact = compiler(model, target="x86-64-v3")
    result = run_as(cpu, "run", artifact.path, *GREEDY, status=1)
    error = result.stderr.split("llmc: error: ")[1]
    named = set(re.findall(r"\w+", error.upper()))
    assert named >= missing
    assert not named & present
    assert "--target" in error
