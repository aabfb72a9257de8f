"""The package for Windows, under Wine, with artifacts that Linux compiled."""

import ctypes
import json
import os
import re
import shutil
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from gpu_binaries import SCHEMA, read_header
from harness import BIN_DIR, ROOT, Artifact, run
from shipping import GREEDY, HEADERS, declared_functions, output, package, tool

#: No code page of Windows has all of these.
FOLDER = "modèles d’été 模型"
PROMPT = 'Zoë said "déjà vu" 猫 🙂\nThen'


@pytest.fixture(scope="module")
def installed(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("windows") / FOLDER
    shutil.unpack_archive(package("windows")["llmc-runtime.zip"], folder)
    (root,) = folder.iterdir()
    return root


@pytest.fixture(scope="module")
def wine() -> Iterator[dict[str, str]]:
    """The environment of a Windows that lasts for these tests."""
    server = tool("wineserver")
    with TemporaryDirectory(prefix="llmc-wine-") as prefix:
        environment = os.environ | {
            "WINEPREFIX": prefix,
            "WINEDEBUG": "-all",
            # Wine would offer to download .NET and a browser.
            "WINEDLLOVERRIDES": "mscoree,mshtml=",
            "LC_ALL": "C.UTF-8",
        }
        # What these start stays, and would keep a pipe open.
        quiet = {"capture_output": False, "stdout": DEVNULL, "stderr": DEVNULL}
        run(server, "--persistent", env=environment, **quiet)
        try:
            run(tool("wine"), "wineboot", "--init", env=environment, **quiet)
            yield environment
        finally:
            run(server, "--kill", env=environment)
            run(server, "--wait", env=environment)


@pytest.fixture(scope="module")
def llmc_rt(installed, wine) -> Callable:
    def call(*arguments: object, **options):
        program = installed / "bin/llmc-rt.exe"
        return run(tool("wine"), program, *arguments, env=wine, **options)

    return call


@pytest.fixture(scope="module")
def for_gpu(compiler, test_data) -> Artifact:
    return compiler(test_data / "stories260K/stories260K-f32.gguf", target="sm_89")


def on_windows(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture
def folder(tmp_path) -> Path:
    (tmp_path / FOLDER).mkdir()
    return tmp_path / FOLDER


@pytest.mark.parametrize("options", [(), ("--device", "x86-64", "-t", 3)], ids=str)
def test_greedy_text_is_llama_cpps(llmc_rt, stories, recorded_text, options):
    result = llmc_rt("run", on_windows(stories.path), *GREEDY, *options)
    assert result.stdout == recorded_text + "\n"


def test_accents_give_the_bytes_that_linux_gives(llmc_rt, stories, folder):
    artifact = on_windows(shutil.copy(stories.path, folder / "récit.llmc"))
    (folder / "début.txt").write_text(PROMPT + "\r\n", encoding="utf-8-sig")
    options = ("-n", 60, "--temp", 0.9, "--top-p", 0.9, "--seed", 7)
    expected = stories.run("run", "-p", PROMPT, *options, encoding=None).stdout
    assert expected.startswith(PROMPT.encode())
    for prompt in (("-p", PROMPT), ("-f", on_windows(folder / "début.txt"))):
        result = llmc_rt("run", artifact, *prompt, *options, encoding=None)
        assert result.stdout == expected


def test_logits_replace_a_file_and_leave_no_litter(llmc_rt, stories, folder):
    logits = folder / "résultat.npy"
    for tokens in ("1,2", "1,10,13,26"):
        arguments = ("--tokens", tokens, "--logits", on_windows(logits))
        llmc_rt("eval", on_windows(stories.path), *arguments)
    assert np.array_equal(np.load(logits), stories.logits([[1, 10, 13, 26]]))
    assert list(folder.iterdir()) == [logits]


def test_other_outputs_take_accents_too(llmc_rt, stories, folder):
    artifact = on_windows(stories.path)
    llmc_rt("inspect", artifact, "--extract", on_windows(folder / "noyaux à"))
    assert len(list((folder / "noyaux à").iterdir())) == 2
    sizes = ("-p", 4, "-n", 2, "-r", 1)
    llmc_rt("bench", artifact, *sizes, "--trace", on_windows(folder / "tracé.json"))
    assert json.loads((folder / "tracé.json").read_text())


@pytest.mark.parametrize(
    ("name", "cause"),
    [("à.llmc", "not found"), ("", "not a file"), ("vide", "not an llmc artifact")],
)
def test_errors_name_the_path(llmc_rt, folder, name, cause):
    (folder / "vide").touch()
    error = llmc_rt("inspect", on_windows(folder / name), status=1).stderr
    assert on_windows(folder / name) in error
    assert cause in error


def test_a_gpu_needs_the_driver(llmc_rt, for_gpu):
    error = llmc_rt("run", on_windows(for_gpu.path), *GREEDY, status=1).stderr
    assert "nvcuda.dll" in error
    report = llmc_rt("doctor", on_windows(for_gpu.path), status=1).stdout
    assert "nvcuda.dll" in report
    assert "SSE3" in report


def build_driver(folder: Path) -> Path:
    """An nvcuda.dll of Wine's own kind, which passes each call to the emulator."""
    symbols = (ROOT / "runtime/devices/gpu/CudaSymbols.def").read_text()
    names = re.findall(r"^LLMC_\w+\(\w+,\s+(\w+)\)", symbols, re.MULTILINE)
    # No call takes a float, or more than these; surplus ones do no harm.
    arguments = [f"a{index}" for index in range(12)]
    parameters = ", ".join(f"long {name}" for name in arguments)
    (folder / "nvcuda.c").write_text(
        "".join(
            f"int {name}();\n__attribute__((ms_abi)) int to_{name}({parameters})"
            f" {{ return {name}({', '.join(arguments)}); }}\n"
            for name in names
        )
    )
    exports = "".join(f"@ stdcall {name}() to_{name}\n" for name in names)
    (folder / "nvcuda.spec").write_text(exports)
    emulator = (f"-L{BIN_DIR.parent}/lib/emulator", "-l:libcuda.so.1")
    sources = ("nvcuda.c", "nvcuda.spec")
    output("winegcc", "-shared", *sources, *emulator, "-o", "nvcuda.dll", cwd=folder)
    return folder / "nvcuda.dll.so"


def test_cuda_gives_the_same_text(installed, wine, for_gpu, recorded_text, tmp_path):
    driver = Path(wine["WINEPREFIX"], "drive_c/windows/system32/nvcuda.dll")
    shutil.copy(build_driver(tmp_path), driver)
    card = ("--gpus", "sm_89", "--driver", 536, "--ir", for_gpu.temps)
    command = (installed / "bin/llmc-rt.exe", "run", on_windows(for_gpu.path))
    options = ("-p", GREEDY[1], "-n", 12, "--temp", 0)
    try:
        result = run("llmc-emulate", *card, "--", "wine", *command, *options, env=wine)
    finally:
        driver.unlink()
    assert len(result.stdout) > 40
    assert recorded_text.startswith(result.stdout.removesuffix("\n"))
    assert "sm_89" in result.stderr


def move_segments(artifact: Path, moved: Path, distance: int) -> None:
    """Copies an artifact, with a hole of `distance` bytes before its segments."""
    description = read_header(artifact)
    start = min(segment["offset"] for segment in description["segments"])
    for segment in description["segments"]:
        segment["offset"] += distance
    moved.with_suffix(".json").write_text(json.dumps(description))
    output("flatc", "--binary", "-o", moved.parent, SCHEMA, moved.with_suffix(".json"))
    header = moved.with_suffix(".bin").read_bytes()

    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.argtypes = (ctypes.c_char_p, ctypes.c_size_t)
    checksum.restype = ctypes.c_uint64
    data = artifact.read_bytes()
    sizes = (len(header), checksum(header, len(header)), len(data) + distance)
    with moved.open("wb") as file:
        file.write(data[:12] + struct.pack("<IQQ", *sizes) + header)
        file.seek(start + distance)
        file.write(data[start:])


def test_segments_beyond_4_gib(llmc_rt, stories, recorded_text, folder):
    large = folder / "géant.llmc"
    move_segments(stories.path, large, 4 << 30)
    assert llmc_rt("run", on_windows(large), *GREEDY).stdout == recorded_text + "\n"
    described = json.loads(llmc_rt("inspect", on_windows(large), "--json").stdout)
    assert described["file_bytes"] == large.stat().st_size > 4 << 30


@pytest.mark.parametrize("library", HEADERS)
def test_dlls_export_the_api_and_need_only_windows(installed, library):
    path = installed / "bin" / f"{library}.dll"
    exports = output("llvm-readobj-22", "--coff-exports", path)
    assert set(re.findall(r"Name: (\S+)", exports)) == declared_functions(library)
    imports = output("llvm-readobj-22", "--coff-imports", path)
    assert set(re.findall(r"Name: (\S+)", imports)) <= {"KERNEL32.dll", "msvcrt.dll"}
    assert path.stat().st_size < 2_000_000


def test_the_c_example_builds_against_the_package(
    installed, wine, stories, recorded_text, tmp_path
):
    toolchain = ROOT / "cmake/Windows.cmake"
    found = f"-DCMAKE_FIND_ROOT_PATH={installed}", f"-DCMAKE_PREFIX_PATH={installed}"
    output(
        "cmake",
        "-S",
        ROOT / "examples",
        "-B",
        tmp_path,
        "--toolchain",
        toolchain,
        *found,
    )
    output("cmake", "--build", tmp_path, "--target", "llmc-example-generate")
    program = shutil.copy(tmp_path / "llmc-example-generate.exe", installed / "bin")
    text = output("wine", program, on_windows(stories.path), GREEDY[1], env=wine)
    assert len(text) > 150
    assert recorded_text.startswith(text.removesuffix("\n"))


#: MSVC's C library is not at hand, so this uses none.
MSVC_PROGRAM = """
#include <llmc/llmc.h>
#include <llmc/text.h>
int start(void) {
  static llmc_artifact *artifact;
  static llmc_tokenizer *tokenizer;
  const void *data;
  size_t size;
  if (llmc_artifact_open("story.llmc", &artifact) ||
      llmc_artifact_get_text(artifact, &data, &size) ||
      llmc_tokenizer_create(data, size, &tokenizer))
    return 1;
  return llmc_artifact_get_info(artifact)->max_context;
}
"""


def test_a_program_with_msvcs_abi_links(installed, wine, stories, tmp_path):
    (tmp_path / "main.c").write_text(MSVC_PROGRAM)
    shutil.copy(stories.path, tmp_path / "story.llmc")
    program = installed / "bin/msvc.exe"
    flags = ("--driver-mode=cl", "/c", "/W4", "/WX", "/GS-", "/Zl")
    output("clang-22", *flags, f"/I{installed}/include", "main.c", cwd=tmp_path)
    flags = ("/entry:start", "/subsystem:console", f"/libpath:{installed}/lib")
    inputs = ("main.obj", "llmc.lib", "llmc-text.lib")
    output("lld-link-22", *flags, *inputs, f"/out:{program}", cwd=tmp_path)
    run(tool("wine"), program, env=wine, cwd=tmp_path, status=128)
