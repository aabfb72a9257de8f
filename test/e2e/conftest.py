"""Fixtures that all end-to-end tests share."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pytest
from harness import TARGETS, Artifact, Case, Compiler

HUB_FILES = [
    "config.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--exhaustive", action="store_true", help="go beyond pairs")


def pytest_collection_modifyitems(config: pytest.Config, items: list) -> None:
    if not config.getoption("exhaustive"):
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]


@pytest.fixture(params=TARGETS)
def target(request: pytest.FixtureRequest) -> str:
    """Runs a test once for each target."""
    return request.param


@pytest.fixture(scope="session")
def compiler() -> Iterator[Compiler]:
    """`compiler(model, *options, target=...)` gives an `Artifact`, compiled once in a run."""
    # Artifacts are large, and pytest would keep those of the last three runs.
    with TemporaryDirectory(prefix="llmc-artifacts-") as folder:
        yield Compiler(Path(folder))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Case]:
    """`tiny_model(name)` saves one of `ALL_MODELS`, once in a run."""
    # Importing torch takes seconds, which tests that need no model are spared.
    from tiny_models import model_case

    folder = tmp_path_factory.mktemp("models")
    return cache(lambda name: model_case(name, folder))


@pytest.fixture(scope="session")
def test_data() -> Path:
    """The folder of public models, vocabularies and texts."""
    if not os.environ.get("LLMC_TEST_DATA"):
        pytest.skip("LLMC_TEST_DATA is not set")
    return Path(os.environ["LLMC_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def stories(compiler, test_data) -> Artifact:
    return compiler(test_data / "stories260K/stories260K-f32.gguf", target="cpu")


@pytest.fixture(scope="session")
def recorded_text(test_data) -> str:
    """llama.cpp's 120 greedy tokens after "Once upon a time"."""
    return (test_data / "stories260K/greedy-f32.txt").read_text().strip()


@pytest.fixture(scope="session")
def hub_model() -> Callable[[str], Path]:
    """`hub_model("owner/repo")` gives the model's folder, or skips the test."""
    from huggingface_hub import snapshot_download

    @cache
    def download(name: str) -> Path | OSError:
        try:
            return Path(snapshot_download(name, allow_patterns=HUB_FILES))
        except OSError as error:
            return error

    def get(name: str) -> Path:
        result = download(name)
        if isinstance(result, OSError):
            pytest.skip(f"{name} does not download: {type(result).__name__}")
        return result

    return get


@pytest.fixture(scope="session")
def ptxas_12() -> Path:
    """The `ptxas` of CUDA 12."""
    if not os.environ.get("LLMC_TEST_PTXAS_12"):
        pytest.skip("LLMC_TEST_PTXAS_12 is not set")
    return Path(os.environ["LLMC_TEST_PTXAS_12"])


@pytest.fixture(scope="session")
def nvdisasm() -> str:
    return os.environ.get("LLMC_TEST_NVDISASM") or pytest.skip(
        "LLMC_TEST_NVDISASM is not set"
    )


class Ptxas(NamedTuple):
    release: int
    path: Path


@pytest.fixture(params=[12, 13], ids="ptxas{}".format)
def ptxas(request: pytest.FixtureRequest) -> Ptxas:
    """Runs a test once with each major release of `ptxas`."""
    variable = f"LLMC_TEST_PTXAS_{request.param}"
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Ptxas(request.param, Path(os.environ[variable]))
