"""A compile that is killed, or runs out of disk, loses nothing and leaves nothing."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BIN_DIR

KEPT = Path(__file__).parent / "artifacts/version2.llmc"


def compile_command(output: Path) -> list:
    model = (KEPT.with_suffix(".mlir"), "--weights", "random")
    return [BIN_DIR / "llmc", "compile", *model, "--target", "cpu", "-o", output]


def after_mounting(script: str, folder: Path) -> list:
    """The start of a command that `script`, which has `folder` as $0, runs as "$@"."""
    if subprocess.run(["unshare", "--mount", "true"], check=False).returncode:
        pytest.skip("this user may not mount in a namespace of its own")
    return ["unshare", "--mount", "sh", "-ec", script, folder]


def is_writing(process: subprocess.Popen, folder: Path) -> bool:
    """Whether it has a new file open there."""
    assert process.poll() is None
    with contextlib.suppress(FileNotFoundError):
        files = map(Path.readlink, Path(f"/proc/{process.pid}/fd").iterdir())
        return any(file.parent == folder and file.suffix != ".llmc" for file in files)
    return False


def disturb(command: list, folder: Path, number: int, handler=signal.SIG_DFL) -> int:
    """Sends the signal while the command writes, and returns its exit status."""

    def set_handler() -> None:
        if number != signal.SIGKILL:
            signal.signal(number, handler)

    environment = os.environ | {"LD_LIBRARY_PATH": str(BIN_DIR.parent / "lib")}
    with subprocess.Popen(command, env=environment, preexec_fn=set_handler) as process:
        while not is_writing(process, folder):
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.002)
        process.send_signal(number)
    return process.returncode


@pytest.mark.parametrize(
    ("number", "has_unnamed_files"),
    [
        (signal.SIGKILL, True),
        (signal.SIGINT, True),
        (signal.SIGHUP, True),
        (signal.SIGTERM, False),
    ],
)
def test_a_killed_compile(tmp_path, number, has_unnamed_files):
    output = tmp_path / "model.llmc"
    output.write_bytes(KEPT.read_bytes())
    command = compile_command(output)
    if not has_unnamed_files:
        command[:0] = after_mounting('mount -t tmpfs none /proc; exec "$@"', tmp_path)
    assert disturb(command, tmp_path, number) == -number
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_bytes() == KEPT.read_bytes()


def test_a_compile_under_nohup_replaces_the_file_and_keeps_its_mode(tmp_path):
    output = tmp_path / "model.llmc"
    output.write_bytes(KEPT.read_bytes())
    output.chmod(0o600)
    command = compile_command(output)
    assert disturb(command, tmp_path, signal.SIGHUP, signal.SIG_IGN) == 0
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_bytes() != KEPT.read_bytes()
    assert output.stat().st_mode & 0o777 == 0o600


def test_a_full_disk(tmp_path):
    script = f"""
        mount -t tmpfs -o size=200k none "$0"
        cp "{KEPT}" "$0/model.llmc"
        "$@" || echo "exit $?"
        ls -A "$0"
        cmp "{KEPT}" "$0/model.llmc"
    """
    command = after_mounting(script, tmp_path) + compile_command(
        tmp_path / "model.llmc"
    )
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == "exit 1\nmodel.llmc\n"
    assert "No space left on device; it needs 1 MB" in result.stderr
