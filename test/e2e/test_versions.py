"""An artifact of each released format version still gives the logits that it gave."""

from pathlib import Path

import numpy as np
import pytest
from harness import Artifact

FOLDER = Path(__file__).parent / "artifacts"


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_released_version_runs(version):
    artifact = Artifact(FOLDER / f"version{version}.llmc", "x86-64", FOLDER)
    assert artifact.path.read_bytes()[8:12] == version.to_bytes(4, "little")
    tokens = [index * 7 % 16 for index in range(40)]
    logits = artifact.logits([tokens], "--batch", 13, "-t", 1, "--device", "cpu")
    assert np.array_equal(logits, np.load(FOLDER / f"version{version}.npy"))
