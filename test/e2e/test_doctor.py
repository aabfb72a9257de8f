"""Each diagnosis: in `llmc doctor`, in the C API's error, and for --target native."""

import ctypes.util
import grp
import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from harness import GPU_TARGETS, ROOT
from machines import NOBODY, TOPOLOGY, Machine

#: It has kernels for x86-64 and gfx1100.
KEPT = Path(__file__).parent / "artifacts/version2.llmc"
SOURCE = (KEPT.with_suffix(".mlir"), "--weights", "random")
GAUDI = "sys/class/accel/accel1/device"
VIDEO, USERS = (grp.getgrnam(name).gr_gid for name in ("video", "users"))


@pytest.fixture
def machine():
    # Other users may not enter pytest's folders.
    with TemporaryDirectory(prefix="llmc-machine-") as folder:
        yield Machine(Path(folder))


def list_tree(root: Path) -> dict[Path, int]:
    return {path: path.lstat().st_mtime_ns for path in root.rglob("*")}


def test_a_machine_without_gpus_is_sound(machine):
    machine.emulate()
    report = machine.examine()
    assert not report["faults"]
    (cpu,) = report["devices"]
    info = Path("/proc/cpuinfo").read_text()
    assert cpu["name"] in info
    for feature in ("AVX2", "F16C", "FMA", "MOVBE"):
        assert (feature in report["cpu_features"]) == (f" {feature.lower()} " in info)
    assert report["target"] == cpu["target"]
    assert cpu["memory_bytes"] == os.sysconf("SC_PHYS_PAGES") * 4096
    assert machine.run("llmc", "doctor", "--root", KEPT).returncode == 1


def test_cards_are_listed_with_their_targets(machine):
    machine.add_nvidia()
    machine.add_amd(110001)
    machine.emulate("--gpus", "sm_75,sm_89,gfx1101", "--driver", 536)
    before = list_tree(machine.root)
    report = machine.examine()
    assert list_tree(machine.root) == before
    assert report["target"] == "sm_89,gfx1101"
    assert list(report["faults"]) == ["no-target"]
    assert report["devices"][2] == {
        "device": "cuda:1",
        "name": "Emulated GeForce RTX 4090",
        "architecture": "sm_89",
        "target": "sm_89",
        "driver": "CUDA 12.2, nvidia 535.183.01",
        "memory_bytes": 24 << 30,
        "free_bytes": 24 << 30,
    }
    text = machine.run("llmc", "doctor", "--root", machine.root).stdout
    assert "hip:0     Emulated Radeon RX 7800 XT, gfx1101, 16 GiB, 16 GiB free" in text
    assert "--target sm_89,gfx1101" in text


def test_the_doctor_knows_every_target_of_the_compiler(machine):
    refusal = machine.run("llmc", "compile", *SOURCE, "--target", "none").stderr
    targets = re.findall(r"(?:sm_|gfx)\d+", refusal)
    assert set(targets) > set(GPU_TARGETS)
    machine.emulate("--gpus", ",".join(targets))
    assert machine.examine()["target"] == ",".join(targets)


def test_amd_cards_are_read_from_the_topology(machine):
    machine.add_amd(110000, 110003, 110000, 110001, 90010)
    machine.emulate()
    report = machine.examine()
    cards = report["devices"][1:]
    names = [card["architecture"] for card in cards]
    assert names == ["gfx1100", "gfx1103", "gfx1100", "gfx1101", "gfx90a"]
    assert {card["memory_bytes"] for card in cards} == {24 << 30}
    assert report["target"] == "gfx1100,gfx1101"
    assert "AMD GPU 5 is gfx90a" in report["faults"]["no-target"]
    assert "finds no GPU" in report["faults"]["no-device"]


def lack_hip(machine):
    machine.add_amd(110000)
    for version in (5, 6, 7):
        machine.write(f"libraries/libamdhip64.so.{version}")


def lack_cuda(machine):
    machine.add_nvidia()
    machine.write("libraries/libcuda.so.1")


def lack_a_symbol(machine):
    machine.add_nvidia()
    machine.add_library("libcuda.so.1", "int cuInit() { return 0; }")


def mismatch_the_module(machine):
    machine.add_nvidia()
    listed = (ROOT / "runtime/devices/gpu/CudaSymbols.def").read_text()
    source = "#define LLMC_SYMBOL(member, symbol) int symbol() { return 803; }\n"
    machine.add_library("libcuda.so.1", source + listed)


def use_nouveau(machine):
    machine.add_pci(0x10DE, 0x2204, driver="nouveau")
    machine.emulate()


def lack_amdgpu(machine):
    machine.add_pci(0x1002, 0x744C)
    machine.emulate()


def withhold(node: str):
    def prepare(machine):
        machine.add_nvidia() if node == "nvidiactl" else machine.add_amd(110000)
        machine.remove(f"dev/{node}")
        machine.emulate()

    return prepare


def bar_the_card(machine):
    machine.add_amd(110000)
    machine.remove(f"{TOPOLOGY}/1/properties")
    machine.emulate()


def offer(card: str, *flags: object):
    def prepare(machine):
        machine.add_nvidia() if card.startswith("sm") else machine.add_amd(110000)
        machine.emulate("--gpus", card, *flags)

    return prepare


@pytest.fixture(scope="module")
def gpu_artifact(compiler):
    return compiler(*SOURCE, target="sm_86,gfx1100").path


@pytest.mark.parametrize(
    ("prepare", "code", "pattern"),
    [
        (lack_hip, "no-library", "HIP runtime cannot be loaded.*libamdhip64-5"),
        (lack_cuda, "no-library", r"loaded \(.*libcuda.so.1.*no CUDA toolkit"),
        (lack_a_symbol, "old-driver", "lacks cu.*525 or later"),
        (mismatch_the_module, "driver-fails", r"\(803\); reboot"),
        (use_nouveau, "no-kernel-driver", "0000:01:00.0.*nouveau"),
        (lack_amdgpu, "no-kernel-driver", "amdgpu.*firmware"),
        (withhold("nvidiactl"), "not-passed-in", "/dev/nvidiactl.*--gpus all"),
        (withhold("kfd"), "not-passed-in", "/dev/kfd is missing.*--device /dev/kfd"),
        (withhold("dri"), "not-passed-in", "renderD128 is missing.*--device /dev/dri"),
        (bar_the_card, "not-passed-in", "bars this process.*--device /dev/kfd"),
        (offer("sm_86", "--driver", 470), "old-driver", "CUDA 11.4.*CUDA 12.0"),
        (offer("gfx1100", "--hip", "5.2"), "old-driver", "HIP 5.2.*HIP 5.7"),
        (offer("sm_75"), "no-target", "sm_75, for which.*--target cpu"),
        (offer("gfx1030"), "no-target", "gfx1030, for which.*--target cpu"),
    ],
)
def test_all_three_name_the_cause_and_the_fix(
    machine, gpu_artifact, prepare, code, pattern
):
    prepare(machine)
    report = machine.examine(gpu_artifact)
    assert list(report["faults"]) == [code]
    assert re.search(pattern, report["faults"][code])
    assert re.search(pattern, report["file"]["message"])

    machine.mount()
    session = machine.run("llmc-rt", "run", gpu_artifact, "--tokens", 1)
    assert session.stderr.endswith(f"error: {report['file']['message']}\n")
    native = machine.run("llmc", "compile", *SOURCE, "-o", machine.root / "out.llmc")
    assert native.returncode == 1
    assert report["faults"][code] in native.stderr


@pytest.mark.parametrize(
    ("node", "group", "mode", "code", "words"),
    [
        ("kfd", VIDEO, 0o660, "not-in-group", "sudo usermod -aG video nobody"),
        ("dri/renderD128", VIDEO, 0o664, "not-in-group", f"--group-add {VIDEO}"),
        # The databases put nobody in nogroup, and the process is not in it.
        ("kfd", NOBODY, 0o660, "stale-login", "log in again"),
        ("kfd", 0, 0o660, "no-permission", "udev rules"),
        ("kfd", USERS, 0o640, "no-permission", "udev rules"),
        ("kfd", USERS, 0o660, "no-device", "finds no GPU"),
    ],
)
def test_a_user_who_is_not_root(machine, node, group, mode, code, words):
    machine.add_amd(110000)
    machine.emulate()
    machine.mount()
    machine.drop_root(USERS)
    for library in (machine.prefix[0].parents[1] / "lib/emulator").iterdir():
        shutil.copy(library, machine.root / "libraries")
    os.chown(machine.root / "dev" / node, 0, group)
    (machine.root / "dev" / node).chmod(mode)

    report = machine.examine()
    assert list(report["faults"]) == [code]
    assert words in report["faults"][code]
    assert report["target"] == "gfx1100"
    artifact = shutil.copy(KEPT, machine.root)
    result = machine.run("llmc-rt", "run", artifact, "--tokens", 1, "--device", "hip")
    assert report["faults"][code] in result.stderr


def test_the_real_hip_library_without_a_card(machine):
    if not ctypes.util.find_library("amdhip64") or Path("/dev/kfd").exists():
        pytest.skip("this needs AMD's HIP library and no card")
    report = machine.examine(KEPT, "--device", "hip")
    assert not report["faults"]
    assert "gfx1100: this machine has no AMD GPU" in report["file"]["message"]
    assert "cannot be loaded" not in report["file"]["message"]

    machine.add_amd(110000)
    machine.remove("dev/kfd")
    machine.mount()
    result = machine.run("llmc-rt", "run", KEPT, "--tokens", 1, "--device", "hip")
    assert "/dev/kfd is missing" in result.stderr


@pytest.mark.parametrize("value", ["", "-1", "7"])
def test_hidden_and_integrated_cards_leave_the_cpu(machine, value):
    machine.add_nvidia()
    machine.add_amd(110003)
    machine.remove("dev/kfd")
    machine.environment["CUDA_VISIBLE_DEVICES"] = value
    machine.emulate()
    assert f"CUDA_VISIBLE_DEVICES='{value}'" in machine.examine()["faults"]["hidden"]
    machine.mount()
    native = machine.run("llmc", "compile", *SOURCE, "-o", machine.root / "out.llmc")
    assert "--target x86-64" in native.stderr
    assert native.returncode == 0


@pytest.mark.parametrize(
    ("variable", "code"),
    [("HSA_OVERRIDE_GFX_VERSION", "overridden"), ("GC_KERNEL_PATH", "no-library")],
)
def test_a_variable_that_misleads_a_driver_is_named(machine, variable, code):
    machine.add_amd(110000)
    machine.add_gaudi()
    machine.emulate("--gpus", "gfx1100")
    assert code not in machine.examine()["faults"]
    machine.environment[variable] = "11.0.1"
    assert variable in machine.examine()["faults"][code]


@pytest.mark.parametrize(
    ("flags", "runs", "pattern"),
    [
        ("--gpus gfx1100", True, "^gfx1100 kernels on Emulated Radeon RX 7900 XTX$"),
        ("", True, "^x86-64 kernels on CPU.*no GPU here suits"),
        ("--gpus gfx1101", False, "is gfx1101.*--target gfx1101"),
        ("--gpus gfx1100 --memory 16KiB", False, "needs .* MiB.*MiB free"),
    ],
)
def test_whether_a_file_runs(machine, tmp_path, flags, runs, pattern):
    allocations = tmp_path / "allocations"
    allocations.touch()
    machine.emulate(*flags.split(), "--hollow", "--allocations", allocations)
    verdict = machine.examine(KEPT)["file"]
    assert verdict["runs"] == runs
    assert re.search(pattern, verdict["message"])
    assert not allocations.read_text()


def test_a_damaged_file_does_not_run(machine, tmp_path):
    (tmp_path / "model.llmc").write_bytes(KEPT.read_bytes()[:-1] + b"\xff")
    verdict = machine.examine(tmp_path / "model.llmc")["file"]
    assert "does not match its checksum" in verdict["message"]
    assert "No such file" in machine.examine(tmp_path / "absent")["file"]["message"]


def hold(machine):
    machine.write("proc/4242/comm", "vllm")
    (machine.root / "proc/4242/fd").mkdir()
    (machine.root / "proc/4242/fd/9").symlink_to("/dev/accel/accel1")


def remove(path: str):
    return lambda machine: machine.remove(path)


def write(path: str, text: str):
    return lambda machine: machine.write(path, text)


@pytest.mark.parametrize(
    ("damage", "code", "pattern"),
    [
        (hold, "busy", r"process 4242 \(vllm\)"),
        (write(f"{GAUDI}/status", "Needs reset"), "not-operational", "hard_reset"),
        (write(f"{GAUDI}/status", "In reset"), "not-operational", "In reset.*wait"),
        (remove("dev/accel"), "not-passed-in", "accel1 is missing.*--runtime=habana"),
        (remove("sys/class/accel"), "no-kernel-driver", "modprobe habanalabs"),
        (
            remove("sys/class/infiniband"),
            "no-verbs-device",
            "hbl_1.*status 26.*modprobe -a ib_uverbs habanalabs_ib",
        ),
        (remove("dev/infiniband"), "no-verbs-device", "uverbs5.*--runtime=habana"),
        (remove("libraries/libhbl.so"), "no-verbs-library", "libhbl.so.*RDMA_CORE_LIB"),
        (remove("libraries/libSynapse.so"), "no-library", "libSynapse.so"),
        (
            write("sys/module/habanalabs/version", "1.16.0-94aac46"),
            "driver-mismatch",
            "1.19.0.561.*1.16.0",
        ),
    ],
)
def test_a_gaudi(machine, damage, code, pattern):
    machine.add_gaudi()
    assert list(machine.examine()["faults"]) == ["no-target"]
    damage(machine)
    report = machine.examine()
    assert list(report["faults"]) == [code, "no-target"]
    assert re.search(pattern, report["faults"][code])
    assert report["devices"][1]["architecture"] == "gaudi2"
