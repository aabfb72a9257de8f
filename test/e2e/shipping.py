"""What the tests of the packages, of Windows and of old CPUs have in common."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, run

#: For the model of the `stories` fixture, these give `recorded_text`.
GREEDY = ("-p", "Once upon a time", "-n", 120, "--temp", 0)
HEADERS = {"libllmc": ("llmc.h", "ranks.h"), "libllmc-text": ("text.h",)}


def tool(name: str) -> str:
    """The path of a program that the test cannot do without."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def output(program: str | Path, *arguments: object, **options) -> str:
    """What a tool, or a program with an absolute path, prints. It must succeed."""
    path = tool(program) if isinstance(program, str) else program
    return run(path, *arguments, **options).stdout


def package(system: str) -> dict[str, Path]:
    """Runs `./dev package SYSTEM`. Names each file by its start and its suffix."""
    is_debian = "ID=debian" in Path("/etc/os-release").read_text().split()
    if not is_debian or os.environ.get("LLMC_TOOLS", "apt") != "apt":
        pytest.skip("packages are made with Debian's tools")
    made = subprocess.run(
        [ROOT / "dev", "package", system], capture_output=True, text=True, check=False
    )
    assert made.returncode == 0, made.stdout[-4000:] + made.stderr
    paths = [Path(line) for line in made.stdout.splitlines()]
    return {re.sub(r"[-_]\d.*\d(?=\.[a-z])", "", path.name): path for path in paths}


def declared_functions(library: str) -> set[str]:
    folder = ROOT / "runtime/include/llmc"
    text = "".join((folder / header).read_text() for header in HEADERS[library])
    return set(re.findall(r"\b(llmc_\w+)\(", re.sub(r"//.*", "", text)))
