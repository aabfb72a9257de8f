"""`llmc compile` on machines that lack something."""

import pytest
from harness import BIN_DIR, llmc, run
from real_shapes import save_shape


@pytest.fixture
def arguments(tmp_path):
    """Those of a compile that writes model.llmc into `tmp_path / "out"`."""
    (tmp_path / "out").mkdir()
    model = save_shape("Llama-3.2-1B", tmp_path)
    return ["compile", model, "--weights", "random", "-o", tmp_path / "out/model.llmc"]


def outputs(tmp_path) -> list[str]:
    return [path.name for path in (tmp_path / "out").iterdir()]


def test_names_the_way_to_ptxas(arguments, tmp_path):
    nothing = {"PATH": str(tmp_path), "CUDA_HOME": str(tmp_path)}
    message = llmc(*arguments, "--target", "cpu,sm_86", status=1, env=nothing).stderr
    assert "there is no ptxas" in message
    assert "nvidia-cuda-nvcc-cu12" in message
    assert not outputs(tmp_path)


def test_native_takes_the_card_or_says_why_not(arguments, tmp_path):
    def compile_on(card, **options):
        emulator = ("--gpus", card, "--ir", tmp_path, "--", BIN_DIR / "llmc")
        return run("llmc-emulate", *emulator, *arguments, **options).stderr

    assert "is sm_75, for which llmc has no target" in compile_on("sm_75", status=1)
    assert not outputs(tmp_path)
    assert "--target sm_89" in compile_on("sm_89")
