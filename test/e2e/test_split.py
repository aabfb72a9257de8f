"""Models that are split over devices give the logits of the reference, and of one device."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from gguf_files import Type, random_matrix
from graphs import Graph, Value
from harness import FLOAT_TOLERANCE, Artifact, Case, llmc, relative_error
from quantized import Awq, Fp8, Gptq, QuantizedModel
from tiny_models import LINEAR_ROPE, TinyModel, decoder, experts, falcon


def tiny(family: str, settings: dict) -> TinyModel:
    """A step of 36 prefills both sequences, and the last token decodes alone."""
    settings = settings | {"vocab_size": 96}
    return TinyModel(family, settings, torch.float16, lengths=(34, 3), batches=(36,))


ACT_ORDER = {"_proj": Gptq(4, 128, sym=True, desc_act=True)}
MODELS = {
    # Each user's family, scheme and kind of heads, with layers that do not divide evenly.
    "u1": QuantizedModel(
        tiny(
            "qwen3_moe",
            decoder(128, 4, 2, head_dim=64, num_hidden_layers=7)
            | experts(4, 2, moe_intermediate_size=256, norm_topk_prob=True),
        ),
        {"_proj": Awq(128)},
        {"modules_to_not_convert": ["mlp.gate", "lm_head"]},
    ),
    # The three groups of down_proj cannot be halved.
    "u2": QuantizedModel(
        tiny("llama", decoder(256, 8, 2, 384, num_hidden_layers=3)), ACT_ORDER
    ),
    "u2-falcon": QuantizedModel(
        tiny("falcon", falcon(128, 8, new_decoder_architecture=True, num_kv_heads=2)),
        {"query_key_value|dense": Gptq(4, -1, sym=True, desc_act=True)},
    ),
    "u3": QuantizedModel(
        tiny("llama", decoder(256, 2, 2, 320, rope_parameters=LINEAR_ROPE)),
        {"_proj": Gptq(4, -1, sym=True, desc_act=True)},
    ),
    "fp8": QuantizedModel(
        tiny("qwen3", decoder(128, 4, 2, 384, head_dim=64)), {"_proj": Fp8(128)}
    ),
    # Every expert has an order of its own.
    "act-order-experts": QuantizedModel(
        tiny("qwen3_moe", decoder(64, 2, 1) | experts(4, 2, moe_intermediate_size=96)),
        {"_proj": Gptq(4, 32, desc_act=True)},
    ),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_model):
    def save(name):
        if name in MODELS:
            return MODELS[name].save(tmp_path_factory.mktemp(name))
        case = tiny_model(name)
        return replace(case, batches=case.batches[-2:])

    return cache(save)


def check(case: Case, artifact: Artifact) -> None:
    for batch in case.batches:
        logits = artifact.logits(case.sequences, "--batch", batch)
        assert relative_error(logits, case.expected) < case.tolerance, f"batch {batch}"


def check_on_cpu(compiler, case: Case, options: str) -> None:
    check(case, compiler(case.model, *case.options, *options.split()))


@pytest.mark.parametrize(
    ("name", "target", "cards", "options"),
    [
        ("u1", "gfx1100", 6, "--pp 6"),
        ("u1", "gfx1100", 6, "--tp 2 --pp 3"),
        ("u2", "sm_89", 2, "--tp 2"),
        ("u2", "sm_89", 2, "--pp 2"),
        ("u2-falcon", "sm_90", 2, "--tp 2"),
    ],
)
def test_the_users_models_on_their_cards(compiler, model, name, target, cards, options):
    case = model(name)
    artifact = compiler(case.model, *case.options, *options.split(), target=target)
    check(case, artifact.on(*[target] * cards))


def test_u3_on_one_card_with_its_cache(compiler, model):
    case = model("u3")
    options = (*case.options, "--kv", "int8")
    artifact = compiler(case.model, *options, target="sm_86")
    # Eight bits of a key are coarser than f16's eleven.
    check(replace(case, tolerance=8 * FLOAT_TOLERANCE), artifact)


@pytest.mark.parametrize(
    ("name", "target", "cards", "moved"),
    [("u1", "gfx1100", 2, "expert_layers"), ("u2", "sm_89", 1, "layers")],
)
def test_offloading(compiler, model, name, target, cards, moved):
    case = model(name)
    options = (*case.options, "--pp", cards, "--context", 64, "--sequences", 2)

    def plan(*more: object) -> dict:
        words = (case.model, "--target", target, "--json", *options, *more)
        return json.loads(llmc("plan", *words).stdout)

    card = plan()["devices"][0]
    room = card["scratch"] + card["kv"] + card["weights"] * 2 // 3
    limit = ("--offload", "--vram", room, "--reserve", 0)
    assert plan(*limit)["host"][moved] > 0
    artifact = compiler(case.model, *options, *limit, target=target)
    check(case, artifact.on(*[target] * cards))


def test_cards_of_two_vendors_and_sizes(compiler, model):
    case = model("u2")
    options = (*case.options, "--tp", 2, "--vram", "12GiB,24GiB")
    artifact = compiler(case.model, *options, target="sm_86,gfx1100")
    check(case, artifact.on("sm_86", "gfx1100"))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("u1", "--tp 3 --pp 2"),
        ("u2", "--tp 4"),
        ("u3", "--tp 2 --pp 2"),
        ("fp8", "--tp 2"),
        ("act-order-experts", "--tp 2"),
        # Heads of 8 and of 24 end within blocks of activations.
        ("llama", "--tp 2"),
        ("qwen2", "--tp 3"),
        ("llama-biased", "--tp 2"),
        ("qwen3", "--tp 4"),
        ("gpt2", "--tp 2 --pp 2"),
        ("gemma2", "--tp 2"),
        # Only some stages have a window.
        ("gemma3", "--tp 2 --pp 3"),
        ("longrope", "--tp 2 --pp 2"),
        ("falcon-7b", "--tp 2"),
        ("falcon-11b", "--tp 3"),
        ("qwen2-moe", "--tp 2"),
    ],
)
def test_every_family_splits(compiler, model, name, options):
    check_on_cpu(compiler, model(name), options)


@pytest.mark.parametrize(
    "kind", [Type.Q4_0, Type.Q5_1, Type.Q2_K, Type.Q4_K, Type.Q6_K, Type.IQ4_XS]
)
def test_a_cut_changes_no_rounding(compiler, tmp_path, kind):
    """Activations are int8 here, so a block that moved would show."""
    graph = Graph(20)
    up, down = (
        graph.weight(random_matrix(graph.random, kind, *shape))
        for shape in ((1280, 256), (40, 1280))
    )
    hidden = graph.activation("relu", graph.linear(graph.input(256), up))
    case = graph.save(tmp_path / "cut.mlir", graph.linear(hidden, down), (19,), "int8")
    whole = compiler(case.model).logits(case.sequences, "--batch", 19)
    check_on_cpu(compiler, replace(case, expected=whole, tolerance=1e-5), "--tp 3")


def add_random_block(graph: Graph, x: Value, random: np.random.Generator) -> Value:
    """Attention or a feed-forward part, with twists that no family has."""
    width, normed = x.data.shape[1], graph.norm("rms", x, x.data.shape[1])

    def twist(y: Value, unit: int) -> Value:
        columns = y.data.shape[1]
        twists = [
            lambda: graph.add(y, graph.floats(columns)),
            lambda: graph.mul(y, graph.constant(0.5, columns)),
            lambda: graph.mul(y, graph.activation("sigmoid", graph.project(normed, 1))),
            lambda: graph.norm("rms", y, int(random.choice([unit, columns]))),
            lambda: graph.rope("halves", y, unit, unit // 2),
            lambda: graph.add(y, graph.project(normed, columns)),
            lambda: graph.add(y, graph.project(y, columns)),
            lambda: y,
        ]
        return twists[random.integers(len(twists))]()

    size = int(random.choice([6, 16, 32]))
    keys, group = map(int, random.integers(1, 4, size=2))
    wide = twist(graph.project(normed, keys * group * size), size)
    if random.random() < 0.6:
        key, value = (twist(graph.project(normed, keys * size), size) for _ in range(2))
        wide = graph.attention(wide, key, value, size)
    return graph.add(x, graph.project(twist(wide, size), width))


@pytest.mark.parametrize("seed", range(8))
def test_any_graph_splits(compiler, tmp_path, seed):
    graph, random = Graph(7, 3), np.random.default_rng(seed)
    x = graph.input(40)
    for _ in range(3):
        x = add_random_block(graph, x, random)
    head = graph.project(graph.norm("layer", x, 40), 130)
    case = graph.save(tmp_path / "random.mlir", head, (9,))
    check_on_cpu(compiler, case, f"--tp {2 + seed % 3}")
