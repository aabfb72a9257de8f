"""`llmc plan`, `--vram` and the choices that make a model fit."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest
from harness import BIN_DIR, llmc, run
from real_shapes import llama

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

DENSE = llama(256, 512, 8, 8, 1000, max_position_embeddings=8192)
CONFIGS = {
    "dense": DENSE,
    "tied": DENSE | {"tie_word_embeddings": True, "vocab_size": 9000},
    "windows": DENSE | {"model_type": "mistral", "sliding_window": 100},
    "experts": DENSE
    | {"model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2},
    "act-order": DENSE
    | {
        "quantization_config": {
            "quant_method": "gptq",
            "bits": 4,
            "group_size": 32,
            "desc_act": True,
            "sym": True,
        }
    },
}


@pytest.fixture(scope="module")
def models(tmp_path_factory) -> dict[str, Path]:
    """Folders with nothing but a config."""
    folders = {name: tmp_path_factory.mktemp(name) for name in CONFIGS}
    for name, folder in folders.items():
        (folder / "config.json").write_text(json.dumps(CONFIGS[name]))
    return folders


def plan(*options, status=0, target="sm_86") -> dict:
    result = llmc("plan", "--target", target, *options, "--json", status=status)
    found = json.loads(result.stdout)
    assert found["fits"] == (status == 0)
    for device in found["devices"]:
        parts = ("weights", "kv", "scratch", "reserve")
        assert device["total"] == sum(device[part] for part in parts)
    assert found["fits"] == all(
        device["total"] <= (device["vram"] or device["total"])
        for device in found["devices"]
    )
    return found


def allocated(device: dict) -> int:
    return device["total"] - device["reserve"]


def check_alternatives(*options, **settings) -> set[str]:
    """The first word of each alternative to a plan that does not fit."""
    alternatives = plan(*options, status=1, **settings)["alternatives"]
    for alternative in alternatives:
        assert alternative["cost"]
        plan(*options, *alternative["options"], **settings)
    return {alternative["options"][0] for alternative in alternatives}


def load(artifact: Path, cards: str, *flags, sequences=1) -> list[int]:
    """The bytes that each card is asked for. None is kept, and no kernel runs."""
    listing = artifact.with_suffix(".allocations")
    machine = ("--gpus", cards, "--hollow", "--allocations", listing, *flags)
    command = ("run", artifact, "--tokens", 1, "-n", 1, "--sequences", sequences)
    run("llmc-emulate", *machine, "--", BIN_DIR / "llmc", *command)
    counted = [0] * len(cards.split(","))
    for kind, card, size in map(str.split, listing.read_text().splitlines()):
        counted[int(card)] += int(size) * (kind == "allocate")
    return counted


@pytest.mark.parametrize(
    ("name", "cards", "options"),
    [
        ("dense", "sm_86", "--context 16 --quant int4"),
        ("windows", "gfx1100", "--context 700 --kv int8 --sequences 40"),
        ("act-order", "sm_86,sm_86", "--context 100 --tp 2 --sequences 3"),
        ("tied", "gfx1100,gfx1100", "--vram 24MiB,16MiB --kv int4"),
        ("experts", "sm_89", "--context 64 --vram 20MiB --offload"),
    ],
)
def test_the_plan_is_what_the_runtime_allocates(compiler, models, name, cards, options):
    target = cards.split(",")[0]
    options = (models[name], "--weights", "random", *options.split())
    planned = plan(*options, target=target)
    assert bool(planned["host"]) == ("--offload" in options)
    artifact = compiler(*options, target=target).path
    counted = load(artifact, cards, sequences=planned["sequences"])
    assert counted == [*map(allocated, planned["devices"])]


def test_sizes_follow_from_the_shapes(models):
    [device] = plan(models["dense"], "--context", 1024)["devices"]
    # 32 query heads and 8 key heads of 8 dimensions, which are padded to 16.
    layer = 256 * (256 + 64 + 64 + 256 + 3 * 512)
    assert device["weights"] == pytest.approx(
        2 * (8 * layer + 2 * 1000 * 256), rel=0.02
    )
    assert device["kv"] == pytest.approx(1024 * 8 * 2 * 8 * 16 * 2, rel=0.04)


def test_the_default_context_is_the_longest_that_fits(models):
    options = (models["dense"], "--vram", "40MiB", "--kv", "f16")
    found = plan(*options)
    assert 0 < found["context"] == found["max_context"] < 8192
    assert plan(*options, "--context", found["context"]) == found
    refused = plan(*options, "--context", found["context"] + 1, status=1)
    assert refused["max_context"] == found["context"]
    assert plan(models["dense"], "--vram", "1GiB")["context"] == 8192


def test_the_cache_is_f16_or_else_int8_and_never_int4(models):
    options = (models["dense"], "--context", 8192, "--reserve", 0)
    needs = {
        kv: plan(*options, "--kv", kv)["devices"][0]["total"]
        for kv in ("f16", "int8", "int4")
    }
    assert plan(*options, "--vram", needs["f16"])["kv"] == "f16"
    assert plan(*options, "--vram", needs["f16"] - 1)["kv"] == "int8"
    assert needs["int4"] < needs["int8"]
    assert "--kv" in check_alternatives(*options, "--vram", needs["int8"] - 1)


def test_an_open_context_takes_int8_only_to_reach_4096(models):
    options = (models["dense"], "--reserve", 0)
    need = plan(*options, "--context", 4096)["devices"][0]["total"]
    enough, short = (plan(*options, "--vram", size) for size in (need, need - 1))
    assert (enough["kv"], enough["context"]) == ("f16", 4096)
    assert short["kv"] == "int8"
    assert short["context"] > 4096


def test_compile_makes_the_same_choices_and_says_so(models, tmp_path):
    options = (models["dense"], "--weights", "random", "--vram", "32MiB")
    found = plan(*options, target="gfx1100")
    output = tmp_path / "a.llmc"
    notes = llmc("compile", *options, "--target", "gfx1100", "-o", output).stderr
    assert "so the cache is int8" in notes
    assert f"int8 cache; context {found['context']} of 8192" in notes


def test_compile_refuses_with_the_plan_and_before_it_needs_ptxas(models, tmp_path):
    options = (models["dense"], "--weights", "random", "--target", "sm_86")
    options += ("--vram", "16MiB", "--context", 4096)
    env = os.environ | {"LLMC_PTXAS": str(tmp_path / "absent")}
    table = llmc("plan", *options, status=1, env=env).stdout
    assert all(word in table for word in ("[###", "MiB over", "--offload", "--pp"))
    refusal = llmc("compile", *options, "-o", tmp_path / "a", status=1, env=env)
    assert table in refusal.stderr
    assert not list(tmp_path.iterdir())


def test_every_alternative_fits(models):
    draw = random.Random(5)
    offered = set()
    for name in [*CONFIGS] * 3:
        options = [models[name]]
        options += draw.choice(
            [[], [], ["--pp", 3], ["--tp", 2], ["--tp", 2, "--pp", 2]]
        )
        options += draw.choice([[], ["--kv", "f16"]]) + draw.choice(
            [[], ["--sequences", 5]]
        )
        options += ["--context", draw.choice([300, 8000])]
        least = plan(*options, *([] if "--kv" in options else ["--kv", "int8"]))
        need = max(map(allocated, least["devices"]))
        offered |= check_alternatives(
            *options, "--vram", int(need * draw.uniform(0.8, 1.3))
        )
    assert offered == {
        *("--kv", "--context", "--sequences", "--reserve"),
        *("--quant", "--offload", "--pp", "--vram"),
    }


def test_layers_and_shares_follow_the_cards_sizes(models):
    options = (models["dense"], "--context", 64)
    staged = plan(*options, "--vram", "48MiB,16MiB")
    assert [device["layers"] for device in staged["devices"]] == [6, 2]
    assert (staged["tp"], staged["pp"]) == (1, 2)
    assert check_alternatives(*options, "--vram", "8MiB,4MiB") >= {"--vram", "--pp"}
    large, small = plan(*options, "--vram", "48MiB,16MiB", "--tp", 2)["devices"]
    assert large["weights"] > 2 * small["weights"]
    # Each end of a tied model has a table as large as four layers.
    ends = plan(models["tied"], "--context", 64, "--pp", 3)["devices"]
    assert [device["layers"] for device in ends] == [1, 6, 1]


def test_offloading_takes_the_embedding_then_experts_then_layers(models):
    options = (models["experts"], "--context", 64, "--kv", "f16", "--reserve", 0)
    size = plan(*options)["devices"][0]["total"]
    assert plan(*options, "--vram", size, "--offload")["host"] is None
    assert plan(*options, "--vram", size - 1, status=1)["host"] is None
    taken = []
    for _ in range(11):
        found = plan(*options, "--vram", size - 1, "--offload")
        taken.append((found["host"]["layers"], found["host"]["expert_layers"]))
        size = found["devices"][0]["total"]
    assert taken == [(0, count) for count in range(9)] + [(1, 7), (2, 6)]


def test_choices_hold_on_cards_of_any_sizes(models):
    draw = random.Random(7)
    for name in ["dense", "windows", "experts", "act-order"] * 2:
        ranks, stages = draw.choice([(2, 1), (1, 3), (2, 2), (3, 1)])
        spare = plan(models[name])["devices"][0]["weights"] + 10 * MIB
        parts = [draw.uniform(1, 3) for _ in range(ranks * stages)]
        sizes = ",".join(str(int(6 * MIB + spare * p / sum(parts))) for p in parts)
        options = (models[name], "--tp", ranks, "--vram", sizes, "--kv", "f16")
        plan(*options, "--context", plan(*options)["context"])
        plan(*options, "--context", 8192, "--offload")


def test_the_default_memory_is_the_local_cards(models):
    def plan_here(*options, status=0):
        machine = (
            "--gpus",
            "sm_86,sm_86",
            "--memory",
            "20MiB,24MiB",
            "--ir",
            models["dense"],
        )
        command = (BIN_DIR / "llmc", "plan", models["dense"], *options, "--json")
        result = run("llmc-emulate", *machine, "--", *command, status=status)
        return json.loads(result.stdout)

    assert plan_here() == plan(models["dense"], "--vram", "24MiB")
    refused = plan_here("--context", 4096, status=1)
    assert ["--pp", "2"] in [way["options"] for way in refused["alternatives"]]
    for elsewhere in (("--target", "gfx1100"), ("--target", "cpu"), ("--pp", 3)):
        found = plan_here(*elsewhere)
        assert (found["context"], found["devices"][0]["vram"]) == (4096, None)


def test_headers_outrank_the_config_unless_the_weights_are_cut_short(
    tiny_model, tmp_path
):
    folder = shutil.copytree(tiny_model("qwen3").model, tmp_path / "model")
    stored = plan(folder)["devices"][0]["weights"]
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"dtype": "float32"}))
    assert plan(folder)["devices"][0]["weights"] == stored
    os.truncate(folder / "model.safetensors", 100)
    assert plan(folder)["devices"][0]["weights"] > 1.9 * stored
    assert "cut short" in llmc("plan", folder).stderr


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("24GiB,24GB,24g, 24 gb,24576MiB,25769803776", [24 * GIB] * 6),
        ("11.5G,512m,0.5TB,65536KiB", [23 * GIB // 2, 512 * MIB, 512 * GIB, 64 * MIB]),
    ],
)
def test_sizes_as_people_type_them(models, text, sizes):
    devices = plan(models["dense"], "--vram", text)["devices"]
    assert [device["vram"] for device in devices] == sizes


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--vram 24", 2, "as in 24GiB"),
        ("--vram 11,5GiB", 2, "needs a unit"),
        ("--vram 24GiB,", 2, "is not a size"),
        ("--vram 24Gbit", 2, "is not a size"),
        ("--vram 0GiB", 2, "more than 0"),
        ("--vram 1e99GiB", 2, "is not a size"),
        ("--vram 9999TiB", 2, "limit"),
        ("--vram 8G,8G --pp 3", 2, "2 sizes"),
        ("--vram 8G,8G,8G --tp 2", 2, "3 sizes"),
        ("--tp 16 --pp 8", 2, "64"),
        ("--pp 9", 1, "has 8"),
        ("--target sm_86 --offload", 1, "--vram"),
        ("--target cpu --offload --vram 1GiB", 1, "GPU"),
        ("--context 9000", 1, "trained"),
    ],
)
def test_refuses_options_that_make_no_sense(models, options, status, words):
    assert (
        words in llmc("plan", models["dense"], *options.split(), status=status).stderr
    )


def test_a_stretched_33b_fits_one_card_with_an_int8_cache(test_data):
    model = (test_data / "users/u3-33b-gptq-8k", "--rope-scale", 4, "--vram", "24GiB")
    stretched = plan(*model, "--context", 8192)
    assert stretched["kv"] == "int8"
    offered = check_alternatives(*model, "--context", 8192, "--kv", "f16")
    assert offered >= {"--kv", "--context", "--offload", "--pp"}


@pytest.mark.parametrize(
    ("name", "target", "splits", "too_few"),
    [
        ("u2-70b-gptq", "sm_89", ["--pp 2", "--tp 2"], "--pp 1"),
        ("u1-moe-awq", "gfx1100", ["--pp 6", "--tp 2 --pp 3"], "--tp 2 --pp 2"),
    ],
)
def test_large_models_fit_their_cards(test_data, name, target, splits, too_few):
    model = (test_data / "users" / name, "--vram", "24GiB")
    for split in splits:
        found = plan(*model, *split.split(), target=target)
        assert found["kv"] == "f16"
        assert found["context"] >= 4096
    assert check_alternatives(*model, *too_few.split(), target=target) >= {
        "--pp",
        "--offload",
    }


@pytest.mark.parametrize(
    ("name", "cards", "options"),
    [
        ("u1-moe-awq", ["gfx1100"] * 6, "--tp 2 --pp 3"),
        ("u2-70b-gptq", ["sm_89"] * 2, "--pp 2"),
        ("u3-33b-gptq-8k", ["sm_86"], "--context 8192 --rope-scale 4"),
    ],
)
def test_large_models_load_beside_a_desktop(compiler, test_data, name, cards, options):
    model = (test_data / "users" / name, "--weights", "random", "--vram", "24GiB")
    planned = plan(*model, *options.split(), target=cards[0])
    artifact = compiler(*model, *options.split(), target=cards[0]).path
    # The desktop's gibibyte, and half of one for the driver.
    counted = load(artifact, ",".join(cards), "--memory", "24GiB", "--held", "1536MiB")
    assert counted == [*map(allocated, planned["devices"])]
