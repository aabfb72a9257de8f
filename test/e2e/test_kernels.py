"""Each kind of kernel matches numpy on every target."""

from functools import cache

import pytest
from kernel_cases import KERNEL_CASES


@pytest.fixture(scope="module")
def kernel_case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    return cache(lambda name: KERNEL_CASES[name](folder / f"{name}.mlir"))


@pytest.mark.parametrize("name", KERNEL_CASES)
def test_matches_numpy(compiler, kernel_case, name, target):
    kernel_case(name).check(compiler, target)
