"""Made-up /sys, /dev and /proc trees, and libraries that stand in for vendors'."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BIN_DIR

#: Debian's nobody and nogroup.
NOBODY = 65534
TOPOLOGY = "sys/class/kfd/kfd/topology/nodes"


class Machine:
    """A root folder with an empty PCI bus, which any user may read."""

    def __init__(self, root: Path):
        self.root = root
        root.chmod(0o755)
        for folder in ("sys/bus/pci/devices", "dev", "libraries"):
            (root / folder).mkdir(parents=True)
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.endswith("_VISIBLE_DEVICES")
        } | {"LD_LIBRARY_PATH": str(root / "libraries")}
        self.programs = BIN_DIR
        self.prefix: list[object] = []

    def write(self, path: str, text: object = "") -> Path:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
        return file

    def remove(self, path: str) -> None:
        file = self.root / path
        shutil.rmtree(file) if file.is_dir() else file.unlink()

    def add_node(self, path: str) -> None:
        self.write(f"dev/{path}").chmod(0o666)

    def add_library(self, name: str, source: str = "") -> None:
        output = self.root / "libraries" / name
        command = ["clang-22", "-shared", "-fPIC", "-xc", "-", "-o", output]
        subprocess.run(command, input=source, text=True, check=True)

    def add_pci(self, vendor: int, device: int, kind=0x030000, driver="") -> None:
        bus = len(list(self.root.glob("sys/bus/pci/devices/*"))) + 1
        folder = f"sys/bus/pci/devices/0000:{bus:02x}:00.0"
        for name, value in {"vendor": vendor, "device": device, "class": kind}.items():
            self.write(f"{folder}/{name}", hex(value))
        if driver:
            (self.root / folder / "driver").symlink_to(f"../../drivers/{driver}")

    def add_nvidia(self) -> None:
        self.add_pci(0x10DE, 0x2204, driver="nvidia")
        self.add_pci(0x10DE, 0x1AEF, kind=0x040300)
        self.write("sys/module/nvidia/version", "535.183.01")
        self.add_node("nvidiactl")

    def add_amd(self, *versions: int) -> None:
        """A CPU's node, and one for each `gfx_target_version`, with 24 GiB."""
        self.write(f"{TOPOLOGY}/0/properties", "simd_count 0\ngfx_target_version 0")
        self.add_node("kfd")
        for node, version in enumerate(versions, 1):
            self.write(
                f"{TOPOLOGY}/{node}/properties",
                f"simd_count 192\nhive_id {2**64 - 1}\ngfx_target_version {version}\n"
                f"drm_render_minor {127 + node}\nlocal_mem_size 0",
            )
            for bank, (heap, size) in enumerate([(1, 1), (2, 23), (0, 64)]):
                self.write(
                    f"{TOPOLOGY}/{node}/mem_banks/{bank}/properties",
                    f"heap_type {heap}\nsize_in_bytes {size << 30}",
                )
            self.add_node(f"dri/renderD{127 + node}")

    def add_gaudi(self) -> None:
        """A sound one, as card 1 behind another vendor's accelerator."""
        self.add_pci(0x1DA3, 0x1020, kind=0x120000, driver="habanalabs")
        self.write("sys/class/accel/accel0/device/vendor", "0x8086")
        card = "sys/class/accel/accel1/device"
        self.write(f"{card}/device_type", "GAUDI2B")
        self.write(f"{card}/status", "Operational")
        self.write(f"{card}/infiniband_verbs/uverbs5/ibdev", "hbl_1")
        self.write("sys/class/infiniband/hbl_1/node_type")
        self.write("sys/module/habanalabs/version", "1.19.2-ff37fea")
        for module in ("habanalabs_en", "habanalabs_cn"):
            self.write(f"sys/module/{module}/refcnt", 0)
        for node in ("accel/accel1", "accel/accel_controlD1", "infiniband/uverbs5"):
            self.add_node(node)
        self.add_library("libhbl.so")
        self.add_library(
            "libSynapse.so",
            "#include <string.h>\n"
            "int synDriverGetVersion(char *text, int size) {"
            '  return !strncpy(text, "1.19.0.561", size); }',
        )

    def emulate(self, *flags: object) -> None:
        self.prefix += [BIN_DIR / "llmc-emulate", *map(str, flags), "--"]

    def mount(self) -> None:
        """Programs then find the tree's /sys and /dev in place of the real ones."""
        mounts = 'mount --bind "$0/sys" /sys && mount --bind "$0/dev" /dev && exec "$@"'
        self.prefix += ["unshare", "--mount", "sh", "-c", mounts, self.root]
        if subprocess.run([*self.prefix, "true"], check=False).returncode:
            pytest.skip("this user may not mount in a namespace of its own")

    def drop_root(self, *groups: int) -> None:
        """Programs then run as nobody, with just these groups."""
        if os.geteuid() != 0:
            pytest.skip("only root can give a file to another group")
        self.programs = self.root / "bin"
        self.programs.mkdir()
        shutil.copy(BIN_DIR / "llmc-rt", self.programs)
        for library in (BIN_DIR.parent / "lib").glob("libllmc*.so.*"):
            shutil.copy(library, self.root / "libraries")
        listed = ",".join(map(str, groups))
        self.prefix += ["setpriv", f"--reuid={NOBODY}", f"--regid={groups[0]}"]
        self.prefix += [f"--groups={listed}"]

    def run(self, program: str, *arguments: object) -> subprocess.CompletedProcess:
        command = [*self.prefix, self.programs / program, *arguments]
        return subprocess.run(
            list(map(str, command)),
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )

    def examine(self, *arguments: object) -> dict:
        """The doctor's report, with the findings that are no mere notes as `faults`."""
        result = self.run(
            "llmc-rt", "doctor", "--root", self.root, "--json", *arguments
        )
        report = json.loads(result.stdout)
        report["faults"] = {
            finding["code"]: f"{finding['cause']}; {finding['fix']}"
            for finding in report["findings"]
            if finding["level"] != "note"
        }
        has_error = any(finding["level"] == "error" for finding in report["findings"])
        fails = not report["file"]["runs"] if "file" in report else has_error
        assert result.returncode == fails, result.stderr
        return report
