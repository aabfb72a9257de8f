"""What attention must do beyond matching a reference."""

import numpy as np
import pytest
import stale_pages
from c_api import run_program
from gguf import GGMLQuantizationType as Type
from gpu_binaries import read_code_object, read_cubin
from graphs import VOCABULARY, Graph, encode


@pytest.mark.parametrize(
    ("target", "cache"),
    [
        ("x86-64-v3", "f16"),
        ("sm_86", "f16"),
        ("gfx1100", "f16"),
        ("x86-64", "int8"),
        ("x86-64-v3", "int4"),
        ("sm_86", "int8"),
        ("gfx1100", "int4"),
    ],
)
def test_ignores_nan_beyond_the_end_of_a_page(compiler, tmp_path, target, cache):
    graph = Graph(1)
    table = np.ones((VOCABULARY, 16))
    table[1] = 7e4
    x = graph.embed(graph.weight(encode(Type.F32, table)))
    case = graph.save(tmp_path / "stale.mlir", graph.attention(x, x, x, 16), ())
    artifact = compiler(case.model, "--kv", cache, target=target)
    finite = run_program(stale_pages.__file__, artifact)
    assert finite.split() == ["False", "True", "True"]


@pytest.mark.parametrize("target", ["sm_86", "gfx1100"])
def test_spills_nothing_at_published_head_sizes(compiler, tmp_path, target, nvdisasm):
    graph = Graph(1)
    x = graph.input(32)
    shapes = [(64, 0), (80, 0), (96, 0), (128, 50), (256, 0), (256, 50)]
    layers = [(*shape, "f16") for shape in shapes]
    layers += [(128, 0, "int8"), (128, 0, "int4"), (256, 50, "int8")]
    for size, cap, cache in layers:
        key = graph.input(size)
        y = graph.attention(
            graph.input(4 * size), key, key, size, 4096 * bool(cap), cap, cache
        )
        x = graph.add(x, graph.project(y, 32))
    path = compiler(
        graph.save(tmp_path / "heads.mlir", x, ()).model, target=target
    ).path
    kernels = (
        read_cubin(path, nvdisasm) if target == "sm_86" else read_code_object(path)
    )
    spills = {
        k.name: k.scratch_bytes
        for k in kernels
        if "attention" in k.name or "cache" in k.name
    }
    assert len(spills) >= 2 * len(layers)
    assert not any(spills.values()), spills
