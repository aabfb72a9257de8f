"""The stand-in drivers, on binaries that the vendors' tools made."""

import subprocess
import sys

import pytest
from harness import run

STOPPED = 70
INVALID_IMAGE, NO_BINARY = 200, 209

CUDA = """
from ctypes import *
cuda = CDLL("libcuda.so.1")
context, address, load = c_void_p(), c_void_p(), cuda.cuModuleLoadData
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
cuda.cuCtxPushCurrent_v2(context)
allocate = lambda: cuda.cuMemAlloc_v2(byref(address), c_size_t(8))
"""
HIP = """
from ctypes import *
load = CDLL("libamdhip64.so.7").hipModuleLoadData
"""


def emulate(script: str, *options: object, status: int = 0):
    command = (sys.executable, "-S", "-c", script)
    return run("llmc-emulate", *options, "--", *command, status=status)


def load(driver: str, image, *options: object) -> int:
    script = f"print(load(byref(c_void_p()), open({str(image)!r}, 'rb').read()))"
    return int(emulate(driver + script, "--ir", image.parent, *options).stdout)


def write_kernel(folder, triple: str, convention: str):
    kernel = f"define {convention} void @empty() {{ ret void }}"
    (folder / "kernels.ll").write_text(f'target triple = "{triple}"\n{kernel}\n')
    return folder / "kernels.ll"


def test_cubins_need_their_card_and_driver(tmp_path, ptxas):
    source = write_kernel(tmp_path, "nvptx64-nvidia-cuda", "ptx_kernel")
    ptx, cubin = source.with_suffix(".ptx"), source.with_suffix(".cubin")
    subprocess.run(["llc-22", "-mcpu=sm_86", source, "-o", ptx], check=True)
    subprocess.run([ptxas.path, "-arch=sm_86", ptx, "-o", cubin], check=True)
    cards = ("sm_80", "sm_86", "sm_89", "sm_90")
    results = [load(CUDA, cubin, "--gpus", card) for card in cards]
    assert results == [NO_BINARY, 0, 0, NO_BINARY]
    on_536 = load(CUDA, cubin, "--gpus", "sm_86", "--driver", 536)
    assert on_536 == (0 if ptxas.release == 12 else INVALID_IMAGE)
    assert load(CUDA, cubin, "--gpus", "sm_86", "--driver", 520) == INVALID_IMAGE


@pytest.mark.parametrize("version", [5, 6])
def test_code_objects_need_their_card_and_hip(tmp_path, version):
    source = write_kernel(tmp_path, "amdgcn-amd-amdhsa", "amdgpu_kernel")
    unlinked, image = source.with_suffix(".o"), source.with_suffix(".hsaco")
    options = ("-mcpu=gfx1100", f"-amdhsa-code-object-version={version}")
    subprocess.run(["llc-22", *options, "-filetype=obj", source], check=True)
    subprocess.run(["ld.lld-22", "-shared", unlinked, "-o", image], check=True)
    assert load(HIP, image, "--gpus", "gfx1100", "--hip", "6.3") == 0
    assert load(HIP, image, "--gpus", "gfx1101", "--hip", "6.3") == NO_BINARY
    assert load(HIP, unlinked, "--gpus", "gfx1100", "--hip", "6.3") == INVALID_IMAGE
    on_6_2 = load(HIP, image, "--gpus", "gfx1100", "--hip", "6.2")
    assert on_6_2 == (0 if version == 5 else INVALID_IMAGE)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("cuda.cuCtxPopCurrent_v2(None); allocate()", "no context is current"),
        ("import threading; threading.Thread(target=allocate).start()", "this thread"),
        ("cuda.cuDevicePrimaryCtxRelease_v2(0); allocate()", "has been released"),
    ],
)
def test_calls_need_a_current_context(mistake, message):
    script = f"{CUDA}assert allocate() == 0\n{mistake}"
    assert message in emulate(script, "--gpus", "sm_86", status=STOPPED).stderr
