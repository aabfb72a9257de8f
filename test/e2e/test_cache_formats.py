"""int8 and int4 caches: what they hold exactly, what they lose, and their size."""

import json
import math
from functools import reduce

import numpy as np
import pytest
from gguf_files import Type, encode
from graphs import VOCABULARY, Graph, Value
from harness import llmc, relative_error
from real_shapes import save_shape

#: One target for each way through the generators.
TARGETS = ["x86-64", "x86-64-v3", "sm_86", "gfx1100"]


def lookup(graph: Graph, table: np.ndarray) -> Value:
    return graph.embed(graph.weight(encode(Type.F32, table.reshape(VOCABULARY, -1))))


def exact_heads(graph: Graph, heads: int, size: int, bits: int) -> np.ndarray:
    """Codes times a power of two. Each head holds the largest code."""
    limit = 2 ** (bits - 1) - 1
    codes = graph.random.integers(-limit, limit + 1, size=(VOCABULARY, heads, size))
    codes[..., 0] = limit
    powers = graph.random.integers(-bits, 3 - bits, size=(VOCABULARY, heads, 1))
    return np.ldexp(graph.random.permuted(codes, axis=2), powers)


def exact_keys(graph: Graph, heads: int, size: int) -> np.ndarray:
    """Keys that are exact once they are spread: by Sylvester's Hadamard matrix,
    after the signs of the Rudin-Shapiro sequence."""
    index = np.arange(math.gcd(size, 128))
    hadamard = (-1.0) ** np.bitwise_count(index[:, None] & index)
    signs = (-1.0) ** np.bitwise_count(index & index >> 1)
    spread = exact_heads(graph, heads, size, 8).reshape(-1, len(index))
    # A scale is rounded up, so it must not pass its power of two by an error.
    return spread @ hadamard * signs / math.sqrt(len(index)) * (1 - 1e-5)


def layers(graph: Graph, *shapes: tuple) -> Value:
    """A shape is the cache, head size, heads, key heads, window and cap."""
    outputs = []
    for cache, size, heads, key_heads, window, cap in shapes:
        key = lookup(graph, exact_keys(graph, key_heads, size))
        value = lookup(graph, exact_heads(graph, key_heads, size, int(cache[-1])))
        query = graph.input(heads * size)
        y = graph.attention(query, key, value, size, window, cap, cache)
        outputs.append(graph.project(y, 32))
    return reduce(graph.add, outputs)


@pytest.fixture(scope="module")
def exact_case(tmp_path_factory):
    """Two sequences grow by turns, and the last step has one token or five."""
    graph = Graph(130, 41)
    output = layers(
        graph,
        ("int8", 128, 7, 1, 0, 0),
        ("int4", 64, 4, 2, 40, 2),
        ("int4", 80, 3, 1, 0, 0),
        ("int8", 256, 1, 1, 5, 0),
    )
    path = tmp_path_factory.mktemp("caches") / "exact.mlir"
    return graph.save(path, output, (34, 83))


@pytest.mark.parametrize("target", TARGETS)
def test_loses_nothing_that_it_can_hold(compiler, exact_case, target):
    exact_case.check(compiler, target)


@pytest.mark.parametrize("target", ["x86-64-v3", "sm_86"])
def test_takes_heads_of_any_size(compiler, tmp_path, target):
    """Such keys are never exact, but an int8 code is within 0.4% of the largest."""
    graph, outputs = Graph(41), []
    for size, cache in ((7, "int8"), (138, "int4")):
        value = lookup(graph, exact_heads(graph, 2, size, 4 if cache == "int4" else 8))
        query, key = graph.input(2 * size, spread=0.5), graph.input(2 * size)
        y = graph.attention(query, key, value, size, cache=cache)
        outputs.append(graph.project(y, 32))
    output = graph.add(*outputs)
    case = graph.save(tmp_path / "odd.mlir", output, (40,), tolerance=0.02)
    case.check(compiler, target)


@pytest.mark.parametrize(
    ("cache", "target"), [("int8", "x86-64-v3"), ("int4", "gfx1100")]
)
def test_keys_survive_a_large_bias(compiler, tmp_path, cache, target):
    """One channel of 100 among values near 1; and in a second head the same
    length over all channels, which a bare Hadamard transform would gather."""
    graph, size = Graph(65), 128
    keys = graph.random.normal(size=(VOCABULARY, 2, size))
    keys[:, 0, 5] += 100
    keys[:, 1] += 100 / math.sqrt(size)
    query = graph.input(8 * size)
    value = lookup(graph, exact_heads(graph, 2, size, int(cache[-1])))
    scales = np.abs(keys).max(axis=2, keepdims=True) / 127
    unspread, output = (
        graph.attention(query, lookup(graph, table), value, size)
        for table in (np.rint(keys / scales) * scales, keys)
    )
    case = graph.save(tmp_path / "outlier.mlir", output, ())
    artifact = compiler(case.model, "--kv", cache, target=target)
    error = relative_error(artifact.logits(case.sequences), case.expected)
    assert error < relative_error(unspread.data, case.expected) / 4


@pytest.mark.parametrize(("cache", "bits"), [("int8", 8.125), ("int4", 6.125)])
def test_inspect_gives_the_format_and_its_size(compiler, tmp_path, cache, bits):
    model = save_shape("Llama-2-7B", tmp_path, num_hidden_layers=2)
    artifact = compiler(model, "--weights", "random", "--kv", cache)
    info = json.loads(llmc("inspect", artifact.path, "--json").stdout)
    assert info["summary"].endswith(f", {cache} cache")
    size = info["programs"][0]["cache_bytes_per_token"]
    assert size == pytest.approx(2 * 2 * 4096 * bits / 8, rel=0.02)
