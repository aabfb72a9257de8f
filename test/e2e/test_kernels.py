"""Each kind of kernel matches numpy on every target."""

from functools import cache

import gguf
import numpy as np
import pytest
from gguf_files import HALF_OFFSETS, Type, encode, set_halves
from graphs import VOCABULARY, Graph
from harness import INTEGER_TOLERANCE
from kernel_cases import KERNEL_CASES, long_chains, odd_graph


@pytest.fixture(scope="module")
def kernel_case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    return cache(lambda name: KERNEL_CASES[name](folder / f"{name}.mlir"))


@pytest.mark.parametrize("name", KERNEL_CASES)
def test_matches_numpy(compiler, kernel_case, name, target):
    kernel_case(name).check(compiler, target)


@pytest.mark.parametrize("kind", HALF_OFFSETS, ids=lambda kind: kind.name)
def test_extreme_codes_overflow_no_sum(compiler, tmp_path, kind):
    """AVX2 adds products up in 16 bits, which random weights come nowhere near."""
    graph, (elements, size) = Graph(23), gguf.GGML_QUANT_SIZES[kind]
    fills = np.array([0xFF, 0x00, 0x80, 0x7F, 0x88, 0x77], np.uint8)
    blocks = np.tile(fills[:, None, None], (1, 512 // elements, size))
    matrix = graph.weight((kind, set_halves(blocks, kind, np.ones)))
    table = np.outer((-1) ** np.arange(VOCABULARY), np.full(512, 127.0))
    output = graph.linear(graph.embed(graph.weight(encode(Type.F32, table))), matrix)
    case = graph.save(tmp_path / "x.mlir", output, (22,), "int8", INTEGER_TOLERANCE)
    case.check(compiler, "x86-64-v3")


def test_a_graph_too_large_for_one_kernel(compiler, tmp_path):
    odd_graph(long_chains, tmp_path / "chains.mlir").check(compiler, "x86-64-v3")


@pytest.mark.parametrize("target", ["x86-64", "x86-64-v3", "sm_86", "gfx1100"])
def test_a_key_beyond_f16_is_an_error(compiler, tmp_path, target):
    """As infinity, times a negative query, it would pass for a masked key."""
    graph = Graph(1)
    table = np.ones((VOCABULARY, 2))
    table[1] = 7e4
    key = graph.embed(graph.weight(encode(Type.F32, table)))
    tiny = graph.mul(key, graph.constant(-1e-6, 2))
    case = graph.save(tmp_path / "key.mlir", graph.attention(tiny, key, tiny, 2), ())
    artifact = compiler(case.model, target=target)
    assert np.isfinite(artifact.logits([[0, 0]])).all()
    arguments = ("--tokens", "0,1", "--logits", tmp_path / "logits.npy")
    assert "finite" in artifact.run("eval", *arguments, status=1).stderr
