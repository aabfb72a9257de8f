"""Each kind of kernel matches numpy on every target."""

import re
from functools import cache

import pytest
from harness import llmc
from kernel_cases import KERNEL_CASES
from real_shapes import REAL_SHAPES, save_shape


@pytest.fixture(scope="module")
def kernel_case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    return cache(lambda name: KERNEL_CASES[name](folder / f"{name}.mlir"))


@pytest.mark.parametrize("name", KERNEL_CASES)
def test_matches_numpy(compiler, kernel_case, name, target):
    kernel_case(name).check(compiler, target)


def schedules(model, target, *options) -> set[str]:
    """A model's schedules, less the numbers that only restate a tensor's shape."""
    text = llmc("compile", model, "--target", target, "--emit", "kernel", *options)
    return {
        re.sub(
            r", tiles = \d+" if "mat" in found else r", (tiles|columns) = \d+",
            "",
            found,
        )
        for found in re.findall(r"kernel\.fused over \w+ as <(.*?)>", text.stdout)
    }


@pytest.mark.parametrize("target", ["sm_86", "gfx1100"])
def test_the_cases_run_every_schedule_of_real_models(kernel_case, target, tmp_path):
    cases = map(kernel_case, KERNEL_CASES)
    tested = set().union(*(schedules(c.model, target, *c.options) for c in cases))
    shipped = set()
    for name in REAL_SHAPES:
        model = save_shape(name, tmp_path)
        for quant in ((), ("--quant", "int4"), ("--quant", "int8")):
            shipped |= schedules(model, target, "--weights", "random", *quant)
    assert shipped
    assert shipped <= tested, sorted(shipped - tested)
