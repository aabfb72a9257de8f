"""Small graphs that each put one kind of kernel to work, with numpy's results."""

from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path

import numpy as np
from gguf_files import FLOAT_TYPES, Type, encode, random_matrix
from graphs import ACTIVATIONS, FORMATS, VOCABULARY, Graph, Value, permuted, quant
from harness import INTEGER_TOLERANCE, Case

#: Not a multiple of any tile.
OUTPUTS = 83
#: Of 41 tokens these make steps of 40 and 1, and of 36 and 5: matvec, and two matmuls.
LENGTH, BATCHES = 41, (40, 36)


def exact_values(
    graph: Graph, shape: tuple[int, int], group: int, codes: range
) -> np.ndarray:
    """Codes times a power of two. Each group holds the lowest code, which fixes its scale."""
    rows, columns = shape
    groups = -(-columns // group)
    values = graph.random.integers(codes.start, codes.stop, size=(rows, groups, group))
    # The last group may be short, but not as short as this.
    values[np.arange(rows), :, graph.random.integers(8, size=rows)] = codes.start
    scales = np.ldexp(1.0, graph.random.integers(-9, -5, size=(rows, groups, 1)))
    scales *= graph.random.choice([-1, 1], size=scales.shape)
    return (values * scales).reshape(rows, -1)[:, :columns]


def exact_input(graph: Graph, width: int) -> Value:
    """Activations that int8, with a scale for each 32, holds exactly."""
    table = exact_values(graph, (VOCABULARY, width), 32, range(-127, 128))
    return graph.embed(graph.weight(encode(Type.F32, table)))


def stored_linear(kind: Type, inputs: int, path: Path) -> Case:
    graph = Graph(LENGTH)
    matrix = graph.weight(random_matrix(graph.random, kind, OUTPUTS, inputs))
    output = graph.linear(exact_input(graph, inputs), matrix)
    if kind in FLOAT_TYPES:
        return graph.save(path, output, BATCHES)
    return graph.save(path, output, BATCHES, "int8", INTEGER_TOLERANCE)


def quantized_linear(
    bits: int, scale: str, group: int, inputs: int, path: Path
) -> Case:
    """Weights that llmc quantizes itself, which can end in a short group."""
    graph = Graph(LENGTH)
    codes = range(-8, 8) if bits == 4 else range(-127, 128)
    values = exact_values(graph, (OUTPUTS, inputs), group, codes)
    matrix = graph.weight(
        encode(Type.F32, values), quant(f"si{bits}", [(scale, group)])
    )
    output = graph.linear(exact_input(graph, inputs), matrix)
    return graph.save(path, output, BATCHES, "int8", INTEGER_TOLERANCE)


def feed_forward(graph: Graph, kind: Type, prologues: bool) -> Value:
    """Paired products, with an epilogue that makes the next input."""

    def linear(x: Value, outputs: int) -> Value:
        matrix = random_matrix(graph.random, kind, outputs, x.data.shape[1])
        x = x if kind in FLOAT_TYPES else graph.rounded(x)
        return graph.linear(x, graph.weight(matrix))

    y = exact_input(graph, 4096)
    x = graph.norm("rms", y, span=4096)
    # A kernel that makes both inputs cannot become a prologue.
    if prologues:
        y = exact_input(graph, 4096)
    hidden = graph.mul(graph.activation("silu", linear(x, 96)), linear(x, 96))
    return graph.add(linear(hidden, OUTPUTS), linear(y, OUTPUTS))


def feed_forward_case(kind: Type, prologues: bool, path: Path) -> Case:
    graph = Graph(LENGTH)
    output = feed_forward(graph, kind, prologues)
    if kind in FLOAT_TYPES:
        return graph.save(path, output, BATCHES)
    # The reference has the same codes only for tokens that come near no tie.
    clear = [token for token in graph.sequences[0] if token not in graph.near_ties]
    graph = Graph(LENGTH)
    graph.sequences = [np.resize(clear, LENGTH).tolist()]
    output = feed_forward(graph, kind, prologues)
    return graph.save(path, output, BATCHES, "int8", INTEGER_TOLERANCE)


def wide_pair(graph: Graph) -> Value:
    """So many outputs that a CPU's matvec takes several blocks of them at a time."""
    x = graph.input(64)
    gate, up = (
        graph.linear(x, graph.weight(random_matrix(graph.random, Type.Q4_0, 4001, 64)))
        for _ in range(2)
    )
    return graph.mul(graph.activation("silu", gate), up)


def reordered_linear(path: Path) -> Case:
    """Act-order after a norm, after other matrices, and on a value that is kept."""
    graph = Graph(LENGTH)

    def linear(x: Value, outputs: int, order: np.ndarray) -> Value:
        stored = random_matrix(graph.random, Type.Q4_1, outputs, len(order))
        matrix = graph.weight(stored, permuted(FORMATS[Type.Q4_1], order))
        return graph.linear(Value(x.name, x.type, x.data[:, order]), matrix)

    first, second, third = map(graph.random.permutation, (160, 96, 160))
    x = graph.input(160)
    normed = graph.mul(graph.norm("rms", x, 160), graph.floats(160))
    gate = graph.add(linear(normed, 96, first), graph.floats(96))
    hidden = graph.mul(graph.activation("silu", gate), linear(normed, 96, first))
    output = graph.add(linear(hidden, OUTPUTS, second), linear(x, OUTPUTS, third))
    return graph.save(path, output, BATCHES)


def mixed_linear(path: Path) -> Case:
    """Several formats read one input, as the Q, K and V of a Q4_K_M file do."""
    graph = Graph(LENGTH)
    x = graph.input(512)
    outputs = [
        graph.linear(x, graph.weight(random_matrix(graph.random, kind, OUTPUTS, 512)))
        for kind in (Type.Q4_0, Type.Q8_0, Type.Q4_K, Type.Q6_K, Type.IQ4_XS)
    ]
    return graph.save(path, reduce(graph.add, outputs), BATCHES)


def large_activations(path: Path) -> Case:
    """Some models' hidden values pass 65,504, the most that f16 holds."""
    graph = Graph(LENGTH)
    x = graph.mul(graph.input(64), graph.constant(1e6, 64))
    outputs = [
        graph.linear(x, graph.weight(random_matrix(graph.random, kind, OUTPUTS, 64)))
        for kind in (Type.F16, Type.Q4_0)
    ]
    return graph.save(path, graph.add(*outputs), BATCHES)


def embeddings(path: Path) -> Case:
    graph = Graph(LENGTH)
    tables = [
        graph.weight(random_matrix(graph.random, kind, VOCABULARY, 512))
        for kind in FORMATS
    ]
    output = reduce(graph.add, map(graph.embed, tables))
    return graph.save(path, output, BATCHES[:1], tolerance=INTEGER_TOLERANCE)


def attention(head_size: int, heads: int, key_heads: int, path: Path) -> Case:
    """Two sequences grow by turns, so neither one's pages are adjacent.

    The last step has one token or five, deep enough in the cache for several splits.
    """
    graph = Graph(900, 125)
    query = graph.input(heads * head_size)
    key, value = graph.input(key_heads * head_size), graph.input(key_heads * head_size)
    return graph.save(path, graph.attention(query, key, value, head_size), (64, 204))


def sliding_attention(path: Path) -> Case:
    """Windows within a page and over several, beside a layer that has none."""
    graph = Graph(300, 45)
    query = graph.input(128)
    outputs = [
        graph.attention(query, graph.input(64), graph.input(64), 64, window, cap)
        for window, cap in ((5, 0), (70, 2), (0, 30))
    ]
    return graph.save(path, reduce(graph.add, outputs), (23, 85))


def experts(
    kind: Type, count: int, top: int, width: int, reordered: bool, path: Path
) -> Case:
    """Some scores are equal, and one expert has more rows than a tile takes."""
    graph = Graph(150, 11)

    def stack(rows: int, columns: int) -> Value:
        stored = [
            random_matrix(graph.random, kind, rows, columns) for _ in range(count)
        ]
        orders = graph.random.random((count, columns)).argsort() if reordered else None
        return graph.stack(stored, orders)

    table = graph.random.integers(-8, 8, size=(VOCABULARY, count)) / 4
    table[:, 1] = 2
    scores = graph.embed(graph.weight(encode(Type.F32, table)))
    gate, up, down = stack(96, width), stack(96, width), stack(OUTPUTS, 96)

    def expert(x: Value) -> Value:
        hidden = graph.activation("silu", graph.linear(x, gate))
        return graph.linear(graph.mul(hidden, graph.linear(x, up)), down)

    output = graph.mixture(graph.input(width), scores, top, reordered, expert)
    return graph.save(path, output, (160, 78))


def integer_experts(path: Path) -> Case:
    graph = Graph(LENGTH)
    stack = graph.stack(
        [random_matrix(graph.random, Type.Q4_K, OUTPUTS, 2048) for _ in range(8)]
    )
    x, scores = exact_input(graph, 2048), graph.input(8)
    output = graph.mixture(x, scores, 2, True, lambda row: graph.linear(row, stack))
    return graph.save(path, output, BATCHES, "int8", INTEGER_TOLERANCE)


def many_experts(path: Path) -> Case:
    """Gate and up for as many rows an expert as Qwen3-30B-A3B has."""
    graph = Graph(LENGTH)
    gate, up = (
        graph.stack(
            [random_matrix(graph.random, Type.Q4_0, 768, 32) for _ in range(64)]
        )
        for _ in range(2)
    )
    output = graph.mixture(
        graph.input(32),
        graph.input(64),
        4,
        True,
        lambda row: graph.mul(graph.linear(row, gate), graph.linear(row, up)),
    )
    return graph.save(path, output, BATCHES[:1])


def odd_experts(graph: Graph) -> Value:
    """Experts that do nothing, or no product; and a gate of one column."""
    x, gain = graph.input(37), graph.floats(37)
    y = graph.mixture(x, graph.input(300), 3, False, lambda row: row)
    y = graph.mixture(y, graph.input(128), 8, True, lambda row: row)
    y = graph.mixture(
        y,
        graph.input(1),
        1,
        True,
        lambda row: graph.mul(graph.norm("rms", row, 37), gain),
    )
    gate = graph.activation("sigmoid", graph.project(x, 1))
    shared = graph.mul(graph.project(x, 37), gate)
    return graph.add(graph.add(y, shared), graph.constant(0.5, 1))


def norms_of_heads(graph: Graph) -> Value:
    """Norms of unequal widths share a kernel, and two of them meet."""
    x = graph.input(32)
    query, key = (graph.norm("rms", graph.project(x, n), span=32) for n in (192, 64))
    value = graph.norm("layer", graph.project(x, 64), span=32)
    return graph.attention(query, key, graph.mul(value, key), head_size=32)


def lone_ropes(graph: Graph) -> Value:
    x = graph.rope("halves", graph.input(60), head_size=20, pairs=7)
    x = graph.rope("halves", graph.project(x, 36), head_size=12, pairs=6)
    return graph.rope("adjacent", x, head_size=18, pairs=4)


def shared_values(graph: Graph) -> Value:
    x = graph.norm("rms", graph.input(48), span=48)
    matrix = graph.floats(48, 48, spread=0.15)
    y = graph.linear(x, matrix)
    graph.project(y, 16)  # Nothing uses this.
    z = graph.linear(graph.mul(y, y), matrix)
    return graph.add(
        graph.add(graph.attention(y, y, y, head_size=16), z), graph.mul(x, y)
    )


def shared_cache(graph: Graph) -> Value:
    """Two layers attend to the same keys and values."""
    x = graph.input(32)
    key, value = graph.project(x, 16), graph.project(x, 16)
    x = graph.attention(x, key, value, head_size=16)
    return graph.attention(x, key, value, head_size=16)


def long_chains(graph: Graph) -> Value:
    """More operands, and more products of one input, than one kernel takes."""
    x = graph.input(8)
    for _ in range(130):
        x = graph.add(x, graph.floats(8))
    return reduce(graph.add, [graph.project(x, 8) for _ in range(50)])


def odd_norms(graph: Graph) -> Value:
    x = graph.norm("layer", graph.input(105), span=35)
    x = graph.norm("rms", graph.add(x, graph.floats(105)), span=3)
    x = graph.norm("layer", graph.project(x, 1001), span=1001)
    return graph.norm("rms", graph.mul(x, graph.floats(1001)), span=143)


def lone_activations(graph: Graph) -> Value:
    x = graph.input(37, spread=3)
    outputs = [
        graph.mul(graph.activation(function, x), graph.floats(37))
        for function in ACTIVATIONS
    ]
    return reduce(graph.add, outputs)


def unequal_attention(graph: Graph) -> Value:
    """Layers whose caches differ in size, with RoPE on one operand only."""
    x = graph.input(40)
    key = graph.rope("adjacent", graph.project(x, 10), head_size=10, pairs=5)
    x = graph.attention(x, key, graph.project(x, 10), head_size=10)
    wide = [graph.project(x, 256) for _ in range(3)]
    return graph.attention(*wide, head_size=256)


def odd_graph(build: Callable[[Graph], Value], path: Path, **options) -> Case:
    graph = Graph(LENGTH - 9, 9)
    return graph.save(path, build(graph), BATCHES, **options)


#: Each takes the path of the .mlir file to write. 4864 is 19 times 256.
KERNEL_CASES: dict[str, Callable[[Path], Case]] = {
    **{
        f"linear-{kind.name}-4096": partial(stored_linear, kind, 4096)
        for kind in FORMATS
    },
    "linear-Q4_0-4864": partial(stored_linear, Type.Q4_0, 4864),
    "linear-Q6_K-4864": partial(stored_linear, Type.Q6_K, 4864),
    "linear-int4-172": partial(quantized_linear, 4, "f16", 32, 172),
    "linear-int8-172": partial(quantized_linear, 8, "f16", 32, 172),
    "linear-int4-group16": partial(quantized_linear, 4, "f32", 16, 172),
    "linear-int4-group128": partial(quantized_linear, 4, "f16", 128, 4544),
    "linear-act-order": reordered_linear,
    **{
        f"feed-forward-{kind.name}{'-prologues' * prologues}": partial(
            feed_forward_case, kind, prologues
        )
        for prologues in (False, True)
        for kind in (Type.Q4_0, Type.Q8_0, Type.BF16)
    },
    "wide-pair": partial(odd_graph, wide_pair),
    "linear-mixed": mixed_linear,
    "large-activations": large_activations,
    "embeddings": embeddings,
    "attention-64": partial(attention, 64, 4, 2),
    "attention-128": partial(attention, 128, 4, 1),
    # So many heads leave few splits, each of several pages.
    "attention-many-heads": partial(attention, 8, 64, 64),
    # Two waves share these dimensions, unevenly.
    "attention-144": partial(attention, 144, 1, 1),
    "attention-sliding": sliding_attention,
    "experts": partial(experts, Type.BF16, 40, 4, 72, False),
    "experts-act-order": partial(experts, Type.Q4_1, 4, 2, 160, True),
    "experts-int8": integer_experts,
    "experts-many": many_experts,
    "experts-odd": partial(odd_graph, odd_experts),
    "norms-of-heads": partial(odd_graph, norms_of_heads),
    "lone-ropes": partial(odd_graph, lone_ropes),
    "shared-values": partial(odd_graph, shared_values),
    "shared-cache": partial(odd_graph, shared_cache),
    "odd-norms": partial(odd_graph, odd_norms),
    # Tight enough to tell GELU from its tanh form.
    "lone-activations": partial(odd_graph, lone_activations, tolerance=1e-5),
    "unequal-attention": partial(odd_graph, unequal_attention),
}
