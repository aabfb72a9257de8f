"""Which device and image the runtime picks, and what it says when there is none."""

import contextlib
import ctypes
import json
import os
from collections import Counter
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pytest
from harness import BIN_DIR, run

GPUS = "sm_86,gfx1100"
THREE_STEPS = ("run", "--tokens", 1, "-n", 3, "--ignore-eos")


@pytest.fixture(scope="module")
def build(tiny_model, tmp_path_factory):
    """`build(targets)` gives a folder with model.llmc and its IR."""
    folders = {}

    def get(targets: str) -> Path:
        if targets not in folders:
            folder = folders[targets] = tmp_path_factory.mktemp("devices")
            outputs = ("--save-temps", folder, "-o", folder / "model.llmc")
            run(
                "llmc",
                "compile",
                tiny_model("llama").model,
                "--target",
                targets,
                *outputs,
            )
        return folders[targets]

    return get


def generate(folder: Path, machine: str, *options: object, status: int = 0) -> str:
    """Runs three steps on an emulated `machine`, and returns what went to stderr."""
    emulator = (*machine.split(), "--ir", folder, "--log", folder / "log")
    (folder / "log").write_text("")
    command = (
        BIN_DIR / "llmc-rt",
        "run",
        folder / "model.llmc",
        "--tokens",
        1,
        "-n",
        3,
        *options,
    )
    return run("llmc-emulate", *emulator, "--", *command, status=status).stderr


@pytest.mark.parametrize(
    ("machine", "device", "image"),
    [
        ("--gpus sm_86", "", ".cubin"),
        ("--gpus sm_89", "", ".cubin"),
        ("--gpus sm_90", "sm_86", ".ptx"),
        ("--gpus sm_86", "sm_86+ptx", ".ptx"),
        ("--gpus sm_75,sm_86", "cuda", ".cubin"),
        ("--gpus sm_86,sm_90", "cuda:1", ".ptx"),
        ("--gpus gfx1101,gfx1100", "", ".hsaco"),
        ("--gpus sm_86,gfx1100", "hip", ".hsaco"),
    ],
)
def test_picks_the_image_that_suits_the_card(build, machine, device, image):
    folder = build(f"{GPUS},cpu")
    report = generate(folder, machine, "--device", device)
    log = (folder / "log").read_text().splitlines()
    assert [Path(line).suffix for line in log if line.startswith("load")] == [image]
    assert ("from PTX" in report) == (image == ".ptx")
    assert log.count("graph") == 3


@pytest.mark.parametrize(
    ("machine", "is_noted"),
    [("--gpus gfx1100 --hip 6.0", False), ("--gpus gfx1100 --no-graphs", True)],
)
def test_kernels_run_one_by_one_without_graphs(build, machine, is_noted):
    folder = build(f"{GPUS},cpu")
    generate(folder, "--gpus gfx1100", "--temp", 0)
    expected = (folder / "log").read_text().replace("graph\n", "")
    report = generate(folder, machine, "--temp", 0)
    assert (folder / "log").read_text() == expected
    assert report.count("launched one by one") == is_noted


@pytest.mark.parametrize("machine", ["", "--gpus sm_75"])
def test_the_cpu_stands_in_for_an_absent_gpu_with_a_note(build, machine):
    assert "note: running on the CPU" in generate(build(f"{GPUS},cpu"), machine)
    assert "no GPU here can run" in generate(
        build(f"{GPUS},cpu"), machine, "--device=cuda", status=1
    )


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        ("--gpus sm_86 --driver 470", "too old: it offers CUDA 11.4"),
        ("--gpus gfx1100 --hip 5.2", "too old: it offers HIP 5.2"),
        ("--gpus gfx1101", "cannot run the gfx1100 kernels"),
        ("--gpus sm_86 --memory 16KiB", "MiB of GPU memory"),
    ],
)
def test_an_unusable_gpu_is_an_error_and_not_a_cpu_run(build, machine, message):
    folder = build(f"{GPUS},cpu")
    assert message in generate(folder, machine, status=1)
    assert "note" not in generate(folder, machine, "--device", "cpu")


def test_an_artifact_for_another_card_names_both(build):
    error = generate(build("sm_90"), "--gpus sm_86", status=1)
    assert "sm_90: Emulated GeForce RTX 3090 is sm_86" in error
    assert "no NVIDIA GPU 1" in generate(
        build("sm_90"), "--gpus sm_90", "--device=cuda:1", status=1
    )


def test_a_missing_driver_is_named(build):
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        pytest.skip("this machine has NVIDIA's driver")
    result = run(
        "llmc-rt", "run", build("sm_90") / "model.llmc", "--tokens", 1, status=1
    )
    assert "the NVIDIA driver cannot be loaded (libcuda.so.1" in result.stderr


def test_native_compiles_for_the_cards_at_hand(tiny_model, tmp_path):
    output = tmp_path / "model.llmc"
    command = (BIN_DIR / "llmc", "compile", tiny_model("llama").model, "-o", output)
    run("llmc-emulate", "--gpus", "sm_89,sm_86,sm_89", "--", *command)
    programs = json.loads(run("llmc", "inspect", output, "--json").stdout)["programs"]
    assert [program["target"] for program in programs] == ["sm_86", "sm_89"]


@pytest.fixture(scope="module")
def split(compiler, tiny_model):
    """`split(options, target)` gives the tiny Llama as an artifact."""
    case = tiny_model("llama")
    return lambda options="--pp 2", target=GPUS: compiler(
        case.model, *case.options, *options.split(), target=target
    )


class Load(NamedTuple):
    #: The card and the size of each allocation, in order.
    allocations: list[tuple[int, int]]
    log: list[str]
    result: CompletedProcess

    def bytes_by_card(self) -> dict[int, int]:
        """Slots are loaded one after another, so this is in their order."""
        return {
            card: sum(size for other, size in self.allocations if other == card)
            for card, _ in self.allocations
        }


def load(
    artifact, machine: str, *options: object, command=THREE_STEPS, status=0, **variables
) -> Load:
    """Runs a command, by default three steps, with further environment variables."""
    with TemporaryDirectory() as folder:
        sizes, log = Path(folder, "sizes"), Path(folder, "log")
        sizes.touch()
        log.touch()
        result = run(
            "llmc-emulate",
            *(*machine.split(), "--ir", artifact.temps),
            *("--allocations", sizes, "--log", log, "--"),
            *(BIN_DIR / "llmc-rt", *command, artifact.path, *options),
            status=status,
            env=os.environ | variables,
        )
        lines = [line.split() for line in sizes.read_text().splitlines()]
        made = [(int(card), int(size)) for verb, card, size in lines if verb != "free"]
        return Load(made, log.read_text().splitlines(), result)


THREE = "--hollow --gpus sm_86,sm_86,sm_86"
THREE_AMD = "--hollow --gpus gfx1100,gfx1100,gfx1100"


@pytest.mark.parametrize(
    ("machine", "device", "variables", "cards"),
    [
        (THREE, "", {}, [0, 1]),
        (THREE, "cuda:2,cuda:0", {}, [2, 0]),
        (THREE, "1,2", {}, [1, 2]),
        (THREE, "cuda,cuda:0", {}, [1, 0]),
        (THREE, "cuda:1,cuda:1", {}, [1]),
        (THREE, "", {"CUDA_VISIBLE_DEVICES": "2,1"}, [2, 1]),
        (THREE, "1,0", {"CUDA_VISIBLE_DEVICES": "0,2"}, [2, 0]),
        (THREE_AMD, "hip", {"HIP_VISIBLE_DEVICES": "1,2"}, [1, 2]),
        (THREE_AMD, "", {"ROCR_VISIBLE_DEVICES": "0,2"}, [0, 2]),
        (f"{THREE_AMD} --integrated 0", "", {}, [1, 2]),
        (f"{THREE_AMD} --integrated 0", "0,2", {}, [0, 2]),
        (f"{THREE} --held 0,24GiB,0", "", {}, [0, 2]),
        ("--hollow --gpus gfx1100,sm_75,sm_89", "", {}, [2, 0]),
        ("--hollow --gpus gfx1100,sm_86", "hip,cuda", {}, [0, 1]),
        ("--hollow --gpus gfx1100,gfx1101,gfx1100", "", {}, [0, 2]),
    ],
)
def test_gives_each_slot_a_card(split, machine, device, variables, cards):
    loaded = load(split(), machine, "--device", device, **variables)
    assert [*loaded.bytes_by_card()] == cards


@pytest.mark.parametrize(
    ("machine", "device", "variables", "message"),
    [
        ("--gpus sm_86,sm_75", "", {}, "needs 2 GPUs here"),
        (THREE, "", {"CUDA_VISIBLE_DEVICES": "1"}, "CUDA_VISIBLE_DEVICES is '1'"),
        (THREE_AMD, "", {"ROCR_VISIBLE_DEVICES": "2"}, "ROCR_VISIBLE_DEVICES is '2'"),
        (f"{THREE} --integrated 0,2", "", {}, "named as cuda:2"),
        (THREE, "cuda:0", {}, "for 2 devices, and 'cuda:0' names 1"),
        (THREE, "cuda:0,cuda:3", {}, "no NVIDIA GPU 3"),
    ],
)
def test_too_few_cards_are_an_error_and_not_a_cpu_run(
    split, machine, device, variables, message
):
    artifact = split(target=f"{GPUS},x86-64")
    loaded = load(artifact, machine, "--device", device, status=1, **variables)
    assert message in loaded.result.stderr


def test_slots_go_where_they_fit_and_nothing_is_taken_unless_all_do(split):
    first, second = load(split(), THREE).bytes_by_card().values()
    assert first != second
    two = "--hollow --gpus sm_86,sm_86 --memory"
    assert load(split(), f"{two} {second},{first}").bytes_by_card() == {
        1: first,
        0: second,
    }
    refused = load(split(), f"{two} {first},{second - 1}", "--device=0,1", status=1)
    assert "slot 1 (cuda:1): the model needs" in refused.result.stderr
    assert not refused.allocations

    load(split(), f"{two} {first + second}", "--device=0,0")
    short = load(split(), f"{two} {first + second - 1}", "--device=0,0", status=1)
    assert not short.allocations


def test_each_stretch_between_transfers_replays_a_graph(split):
    """The emulator stops if the first launch of one overlaps a copy."""
    artifact = split("--tp 2", "sm_90")
    greedy = ("run", "--tokens", 1, "--ignore-eos", "--temp", 0)
    steps = [
        load(artifact, "--gpus sm_90,sm_90", "-n", n, command=greedy) for n in (2, 3)
    ]
    before, after = (Counter(line.split()[0] for line in step.log) for step in steps)
    step = after - before
    assert step["graph"] > 8
    # A launch that does not overlap starts a stretch.
    assert step["overlap"] == step["launch"] - step["graph"]
    whole = load(split("", "sm_90"), "--gpus sm_90", "-n", 3, command=greedy)
    assert steps[1].result.stdout == whole.result.stdout


def test_a_profile_of_two_cards_takes_no_more_memory(split, tmp_path):
    bench = ("bench", "-p", 0, "-n", 1, "-r", 1, "--json")
    machine, trace = "--gpus gfx1100,gfx1100", tmp_path / "trace.json"
    plain = load(split(), machine, command=bench)
    traced = load(split(), machine, "--trace", trace, command=bench)
    assert traced.allocations == plain.allocations
    assert json.loads(plain.result.stdout)["device"].startswith("2 x Emulated Radeon")
    # The log has a step of warming up, too.
    launches = sum(line.startswith("launch") for line in plain.log)
    assert 2 * len(json.loads(trace.read_text())["traceEvents"]) == launches


def test_inspect_shows_the_slots(split):
    path = split().path
    described = json.loads(run("llmc-rt", "inspect", path, "--json").stdout)
    assert [plan["slots"] for plan in described["plans"]] == [2]
    assert {(item["target"], item["slot"]) for item in described["programs"]} == {
        (target, slot) for target in GPUS.split(",") for slot in (0, 1)
    }
    text = run("llmc-rt", "inspect", path).stdout
    assert "over 2 devices: stages of" in text
    assert "gfx1100, slot 1" in text
