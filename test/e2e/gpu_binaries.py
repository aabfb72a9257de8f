"""Reads an artifact's kernels, and their real binaries through the vendors' tools."""

import json
import re
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, llmc

SCHEMA = ROOT / "runtime" / "schema" / "artifact.fbs"

#: Each kernel's name, threads and shared bytes.
Launches = list[tuple[str, int, int]]


@dataclass(frozen=True)
class Kernel:
    name: str
    #: As the artifact launches it.
    threads: int
    shared_bytes: int
    #: As its binary says.
    declared_threads: int
    registers: int
    scratch_bytes: int
    opcodes: frozenset[str]
    listing: str


def output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def extract(artifact: Path, suffix: str) -> Path:
    """The image of an artifact that has one target."""
    llmc("inspect", artifact, "--extract", artifact.parent)
    (image,) = artifact.parent.glob(f"*.{suffix}")
    return image


def read_header(artifact: Path) -> dict:
    header = artifact.with_name("header.bin")
    with artifact.open("rb") as file:
        (size,) = struct.unpack("<12xI16x", file.read(32))
        header.write_bytes(file.read(size))
    options = ("--json", "--strict-json", "--defaults-json", "--raw-binary")
    output("flatc", *options, "-o", header.parent, SCHEMA, "--", header)
    return json.loads(header.with_suffix(".json").read_text())


def read_program(artifact: Path) -> dict:
    """From the header of an artifact that has one target."""
    (plan,) = read_header(artifact)["plans"]
    return plan["programs"][0]


def launched_kernels(artifact: Path) -> Launches:
    kernels = read_program(artifact)["kernels"]
    return [(k["name"], k["threads"], k["local_bytes"]) for k in kernels]


def argument_spaces(artifact: Path) -> dict[str, list[str]]:
    """For each kernel that a step launches, what its arguments point into."""
    program = read_program(artifact)
    return {
        program["kernels"][launch["kernel"]]["name"]: [
            argument["space"] for argument in launch["arguments"]
        ]
        for entry in (*program["entries"], program["sampler"])
        for launch in entry["launches"]
    }


def sections(heading: str, text: str) -> dict[str, str]:
    """The text after each match of `heading`, by the name that it captures."""
    parts = re.split(heading, text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def number(pattern: str, text: str) -> int:
    match = re.search(pattern, text, re.DOTALL)
    assert match, f"nothing matches {pattern}"
    return int(match[1], 0)


def read_cubin(artifact: Path, nvdisasm: str) -> list[Kernel]:
    image = extract(artifact, "cubin")
    return cubin_kernels(image, launched_kernels(artifact), nvdisasm)


def read_code_object(artifact: Path) -> list[Kernel]:
    return code_object_kernels(extract(artifact, "hsaco"), launched_kernels(artifact))


def cubin_kernels(image: Path, launches: Launches, nvdisasm: str) -> list[Kernel]:
    listing = output(nvdisasm, image)
    parts = sections(r"^\s*\.section\s+([^,\s]+)", listing)

    def attribute(name: str, kernel: str) -> int:
        entry = rf"EIATTR_{name}\n[^@]*@\({kernel}\)\s+\S+\s+\.word\s+(\w+)"
        return number(entry, parts[".nv.info"])

    opcode = re.compile(r"\*/\s+(?:@\S+\s+)?([A-Z][\w.]*)")
    return [
        Kernel(
            name,
            *launch,
            number(r"EIATTR_REQNTID.*?\.word\s+(\w+)", parts[f".nv.info.{name}"]),
            attribute("REGCOUNT", name),
            attribute("FRAME_SIZE", name),
            frozenset(opcode.findall(parts[f".text.{name}"])),
            parts[f".text.{name}"],
        )
        for name, *launch in launches
    ]


def code_object_kernels(image: Path, launches: Launches) -> list[Kernel]:
    code = sections(r"^\w+ <(\w+)>:$", output("llvm-objdump-22", "-d", image))
    notes = output("llvm-readelf-22", "--notes", image).split("\n  - .")

    def field(key: str, kernel: str) -> int:
        (note,) = (note for note in notes if f" {kernel}.kd\n" in note)
        return number(rf"\.{key}:\s+(\d+)", note)

    return [
        Kernel(
            name,
            threads,
            shared_bytes + field("group_segment_fixed_size", name),
            field("max_flat_workgroup_size", name),
            field("vgpr_count", name),
            field("private_segment_fixed_size", name),
            frozenset(re.findall(r"^\t(\w+)", code[name], re.MULTILINE)),
            code[name],
        )
        for name, threads, shared_bytes in launches
    ]
