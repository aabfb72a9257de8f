"""llmc as it is installed on Linux: from a build, from a tarball and from .deb files."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT
from shipping import GREEDY, HEADERS, declared_functions, output, package

#: Ubuntu 22.04's: glibc 2.35, and the libraries of GCC 12.
NEWEST_VERSIONS = {
    "GLIBC": "2.35",
    "GLIBCXX": "3.4.30",
    "CXXABI": "1.3.13",
    "GCC": "12.0.0",
}
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|resolv|gcc_s|stdc\+\+)\.so")
#: Nothing that the tests' own environment names may help a program.
BARE = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
NOBODY = "65534"


@pytest.fixture(scope="module")
def packages() -> dict[str, Path]:
    return package("linux")


def unpack(tarball: Path, folder: Path) -> Path:
    output("tar", "-xf", tarball, "-C", folder, "--strip-components=1")
    return folder


@pytest.fixture(scope="module")
def compiler_tree(packages, tmp_path_factory) -> Path:
    return unpack(packages["llmc.tar.gz"], tmp_path_factory.mktemp("llmc é"))


@pytest.fixture(scope="module")
def runtime_tree(packages, tmp_path_factory) -> Path:
    return unpack(packages["llmc-runtime.tar.gz"], tmp_path_factory.mktemp("runtime"))


@pytest.fixture
def check_installed(test_data, recorded_text, tmp_path):
    """`check_installed(prefix)` compiles a model with that llmc, and runs it."""

    def check(prefix: Path) -> None:
        model = test_data / "stories260K/stories260K-f32.gguf"
        artifact = tmp_path / "model.llmc"
        targets = ("--target", "cpu,gfx1100")
        output(
            prefix / "bin/llmc", "compile", model, *targets, "-o", artifact, env=BARE
        )
        for program in (prefix / "bin/llmc", prefix / "bin/llmc-rt"):
            text = output(
                program, "run", artifact, *GREEDY, "--device", "cpu", env=BARE
            )
            assert text == recorded_text + "\n"
            assert loaded_libraries(program)["libllmc.so.0"].is_relative_to(prefix)

    return check


def loaded_libraries(program: Path) -> dict[str, Path]:
    found = re.findall(r"(\S+) => (.*) \(0x", output("ldd", program, env=BARE))
    return {name: Path(path).resolve() for name, path in found}


def test_the_tarball_compiles_and_runs(compiler_tree, check_installed):
    check_installed(compiler_tree)


def test_the_debs_do(packages, check_installed, tmp_path):
    for name in ("llmc", "llmc-runtime"):
        output("dpkg-deb", "--extract", packages[f"{name}.deb"], tmp_path)
        depends = output("dpkg-deb", "--field", packages[f"{name}.deb"], "Depends")
        assert "libc6" in depends
        assert not re.search("llvm|mlir|mpi|fmt|utf8proc", depends)
    check_installed(tmp_path / "usr")


def test_an_installed_build_does_after_a_move(packages, check_installed, tmp_path):
    output("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first")
    check_installed((tmp_path / "first").rename(tmp_path / "second"))


def test_the_tarballs_hold_all_but_the_c_and_cxx_libraries(compiler_tree, runtime_tree):
    for program in (compiler_tree / "bin/llmc", runtime_tree / "bin/llmc-rt"):
        for name, path in loaded_libraries(program).items():
            is_inside = path.is_relative_to(program.parents[1])
            assert is_inside != bool(SYSTEM_LIBRARIES.match(name)), path
    assert [path.name for path in (runtime_tree / "bin").iterdir()] == ["llmc-rt"]


def test_the_tarball_needs_nothing_newer_than_ubuntu_22_04(compiler_tree):
    binaries = [*compiler_tree.glob("bin/*"), *compiler_tree.glob("lib/**/*.so*")]
    needs = re.findall(
        r"Name: ([A-Z]+)_(\S+) +Flags", output("readelf", "--version-info", *binaries)
    )
    assert {library for library, _ in needs} >= NEWEST_VERSIONS.keys()

    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".")]

    assert not {
        (library, version)
        for library, version in needs
        if library in NEWEST_VERSIONS
        and numbers(version) > numbers(NEWEST_VERSIONS[library])
    }


@pytest.mark.parametrize("library", HEADERS)
def test_libraries_export_the_api_alone(runtime_tree, library):
    path = runtime_tree / "lib" / f"{library}.so"
    exports = output("nm", "--dynamic", "--defined-only", "--just-symbols", path)
    assert set(exports.split()) == declared_functions(library)


def test_licenses_travel_with_the_code(compiler_tree):
    documents = compiler_tree / "share/doc/llmc"
    assert (documents / "copyright").read_text() == (ROOT / "LICENSE").read_text()
    licenses = {
        path.stem: path.read_text() for path in documents.glob("licenses/*.txt")
    }
    assert "LLVM Exceptions" in licenses["llvm-22-dev"]
    owned = output("dpkg-query", "--listfiles", *licenses)
    for library in (compiler_tree / "lib/llmc").glob("*.so.*"):
        assert f"/{library.name}\n" in owned


def pkg_config(prefix: Path, *flags: str) -> list[str]:
    environment = BARE | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    words = ("--cflags", "--libs", *flags, "llmc", "llmc-text")
    return output("pkg-config", *words, env=environment).split()


@pytest.fixture
def check_generate(stories, recorded_text):
    def check(program: Path) -> None:
        text = output(program, stories.path, GREEDY[1], env=BARE)
        assert len(text) > 150
        assert recorded_text.startswith(text.removesuffix("\n"))

    return check


@pytest.fixture
def check_score(stories):
    def check(program: Path) -> None:
        lines = output(program, stories.path, GREEDY[1], env=BARE).splitlines()
        tokens, scores = np.loadtxt(lines, unpack=True)
        tokens = tokens.astype(int).tolist()
        assert tokens == json.loads(stories.run("tokenize", "-p", GREEDY[1]).stdout)
        logits = stories.logits([[1, *tokens[:-1]]]).astype(np.float64)
        expected = logits[range(len(tokens)), tokens] - np.log(np.exp(logits).sum(1))
        assert scores == pytest.approx(expected, abs=1e-3)

    return check


def test_examples_build_with_cmake(runtime_tree, check_generate, check_score, tmp_path):
    found = f"-DCMAKE_PREFIX_PATH={runtime_tree}"
    output("cmake", "-S", ROOT / "examples", "-B", tmp_path, found)
    output("cmake", "--build", tmp_path)
    check_generate(tmp_path / "llmc-example-generate")
    check_score(tmp_path / "llmc-example-score")


def test_a_c_project_links_statically_with_cmake(
    runtime_tree, check_generate, tmp_path
):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(llmc REQUIRED)
        add_executable(generate {ROOT}/examples/generate.c)
        target_link_libraries(generate llmc::llmc-static llmc::llmc-text-static)
    """)
    output("cmake", ".", f"-DCMAKE_PREFIX_PATH={runtime_tree}", cwd=tmp_path)
    output("cmake", "--build", tmp_path)
    assert not any("llmc" in name for name in loaded_libraries(tmp_path / "generate"))
    check_generate(tmp_path / "generate")


@pytest.mark.parametrize("is_static", [False, True])
def test_c_builds_with_pkg_config(runtime_tree, check_generate, tmp_path, is_static):
    if is_static:
        flags = (*pkg_config(runtime_tree, "--static"), "-static")
    else:
        flags = (*pkg_config(runtime_tree), f"-Wl,-rpath,{runtime_tree}/lib")
    strict = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")
    output("gcc", *strict, ROOT / "examples/generate.c", *flags, "-o", tmp_path / "a")
    check_generate(tmp_path / "a")


def test_cxx_builds_as_a_hip_application(runtime_tree, check_score, tmp_path):
    # hipcc compiles the headers for a GPU too. Debian 12's knows none newer.
    flags = ("--offload-arch=gfx1030", f"-Wl,-rpath,{runtime_tree}/lib,--no-as-needed")
    source = ROOT / "examples/score.cpp"
    output(
        "hipcc",
        "-std=c++14",
        *flags,
        source,
        *pkg_config(runtime_tree),
        "-o",
        tmp_path / "a",
    )
    assert any("amdhip64" in name for name in loaded_libraries(tmp_path / "a"))
    check_score(tmp_path / "a")


def test_the_runtime_builds_with_gcc_and_no_llvm(stories, recorded_text, tmp_path):
    options = (
        "-DLLMC_BUILD_COMPILER=OFF",
        "-DLLMC_BUILD_TESTS=OFF",
        "-DCMAKE_CXX_FLAGS_RELEASE=-O0",
        *(
            f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON"
            for name in ("LLVM", "MLIR", "LLD")
        ),
    )
    environment = os.environ | {"CC": "gcc", "CXX": "g++"}
    output(
        "cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", *options, env=environment
    )
    commands = output("ninja", "-C", tmp_path, "-t", "commands")
    assert not re.search(r"llvm|clang|\blld", commands.replace(str(tmp_path), ""))
    output("cmake", "--build", tmp_path)
    text = output(tmp_path / "bin/llmc-rt", "run", stories.path, *GREEDY)
    assert text == recorded_text + "\n"


@pytest.mark.exhaustive
@pytest.mark.parametrize("tools", ["apt", "conda"])
def test_a_fresh_clone_installs(check_installed, tmp_path, tools):
    clone = tmp_path / "clone"
    output("git", "clone", ROOT.as_uri(), clone)
    environment = os.environ | {"LLMC_TOOLS": tools}
    output(
        clone / "dev", "install", "prefix", cwd=tmp_path, env=environment, timeout=3600
    )
    shutil.rmtree(clone)
    check_installed(tmp_path / "prefix")


@pytest.mark.exhaustive
@pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root")
def test_packages_work_in_a_clean_debian_13(
    packages, test_data, recorded_text, tmp_path
):
    root = tmp_path / "root"
    output("debootstrap", "--variant=minbase", "trixie", root, timeout=3600)
    (root / "opt/llmc").mkdir()
    unpack(packages["llmc.tar.gz"], root / "opt/llmc")
    shutil.copy(test_data / "stories260K/stories260K-f32.gguf", root / "model.gguf")
    (root / "model.gguf").chmod(0o644)

    def inside(user: str, *command: object) -> str:
        # The loader finds a program's own folder through /proc.
        mounted = ("--mount", "--pid", "--fork", "--root", root, "--mount-proc")
        return output(
            "unshare", *mounted, "--setuid", user, *command, env=os.environ | BARE
        )

    def check(program: str) -> None:
        inside(NOBODY, program, "compile", "/model.gguf", "-o", "/tmp/model.llmc")
        text = inside(NOBODY, program, "run", "/tmp/model.llmc", *GREEDY)
        assert text == recorded_text + "\n"

    check("/opt/llmc/bin/llmc")
    debs = ("llmc.deb", "llmc-runtime.deb", "llmc-dev.deb")
    for name in debs:
        shutil.copy(packages[name], root / name)
    inside("0", "apt-get", "install", "-y", *(f"/{name}" for name in debs))
    check("/usr/bin/llmc")
