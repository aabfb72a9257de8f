"""The commands that run an artifact, and the C API under them, on the CPU."""

import json
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import branching
import numpy as np
import pytest
from c_api import run_program
from harness import FLOAT_TOLERANCE, Artifact, llmc, relative_error, run

PROMPT = "Once upon a time"


@pytest.fixture(scope="module")
def tiny(compiler, tiny_model) -> Artifact:
    """A model with no tokenizer."""
    case = tiny_model("llama")
    return compiler(case.model, *case.options)


def error_of(result: subprocess.CompletedProcess) -> str:
    assert result.stdout == ""
    return result.stderr.split("llmc: error: ")[1]


@pytest.mark.parametrize(
    "options", [(), ("--device", "x86-64"), ("--batch", 2, "-t", 1), ("-t", 7)], ids=str
)
def test_greedy_text_is_llama_cpps(stories, recorded_text, options):
    result = stories.run("run", "-p", PROMPT, "-n", 120, "--temp", 0, *options)
    assert result.stdout == recorded_text + "\n"


def test_llmc_rt_and_the_c_example_give_it_too(stories, recorded_text):
    result = run("llmc-rt", "run", stories.path, "-p", PROMPT, "-n", 120, "--temp", 0)
    assert result.stdout == recorded_text + "\n"
    text = run("llmc-example-generate", stories.path, PROMPT).stdout.removesuffix("\n")
    assert len(text) > 150
    assert recorded_text.startswith(text)


# From `llama-perplexity -c 128 -b 128 --chunks 32`, which rounds activations its way.
@pytest.mark.parametrize(
    ("weights", "expected", "tolerance"),
    [("f32", 122.11, 5e-4), ("Q8_0", 122.25, 5e-3), ("Q4_0", 127.79, 5e-3)],
)
def test_perplexity_is_llama_cpps(compiler, test_data, weights, expected, tolerance):
    artifact = compiler(
        test_data / f"stories260K/stories260K-{weights}.gguf", target="cpu"
    )
    options = (
        "--text",
        test_data / "text/alice29.txt",
        "--context",
        128,
        "--chunks",
        32,
    )
    result = json.loads(artifact.run("eval", *options, "--json").stdout)
    assert result["scored_tokens"] == 32 * 63
    assert result["perplexity"] == pytest.approx(expected, rel=tolerance)
    chunked = artifact.run("eval", *options, "--batch", 50).stdout
    assert float(chunked.removeprefix("perplexity ")) == pytest.approx(
        expected, rel=tolerance
    )


def test_a_seed_repeats_its_text(stories):
    def sample(*options):
        return stories.run("run", "-p", PROMPT, "-n", 60, "--temp", 1.5, *options)

    first = sample()
    seed = int(re.search(r"seed (\d+)", first.stderr)[1])
    assert sample("--seed", seed).stdout == first.stdout
    assert sample("--seed", 1).stdout != sample("--seed", 2).stdout


@pytest.mark.parametrize(
    "option", [("--top-k", 1), ("--top-p", 0), ("--min-p", 1)], ids=str
)
def test_each_filter_can_narrow_sampling_to_greedy(stories, recorded_text, option):
    result = stories.run("run", "-p", PROMPT, "-n", 120, "--temp", 2, *option)
    assert result.stdout == recorded_text + "\n"


@pytest.mark.parametrize("kind", ["presence", "frequency"])
def test_a_large_penalty_forbids_repeats(tiny, kind):
    options = (
        "--tokens",
        1,
        "-n",
        60,
        "--temp",
        0,
        "--no-echo",
        f"--{kind}-penalty",
        1e4,
    )
    assert len(set(tiny.run("run", *options).stdout.strip().split(","))) == 60


def test_streamed_bytes_are_whole_characters(stories):
    # At this temperature half of all tokens are lone bytes.
    options = ("-p", "é", "-n", 100, "--temp", 100, "--seed", 1, "--ignore-eos")
    assert "\ufffd" in stories.run("run", *options, encoding=None).stdout.decode(
        "utf-8"
    )


def test_generation_ends_at_a_stop_token(compiler, tiny_model, tiny, tmp_path):
    options = (
        "--tokens",
        1,
        "-n",
        8,
        "--temp",
        0,
        "--no-echo",
        "--presence-penalty",
        1e4,
    )
    ids = tiny.run("run", *options).stdout.strip().split(",")
    case = tiny_model("llama")
    model = shutil.copytree(case.model, tmp_path / "model")
    stops = {"eos_token_id": [int(ids[6]), int(ids[3])]}
    (model / "generation_config.json").write_text(json.dumps(stops))
    artifact = compiler(model, *case.options)
    assert artifact.run("run", *options).stdout == ",".join(ids[:3]) + "\n"
    assert artifact.run("run", *options, "--ignore-eos").stdout == ",".join(ids) + "\n"


def test_generation_ends_at_the_context_with_a_note(tiny):
    result = tiny.run("run", "--tokens", "1,2,3", "--context", 8)
    # The last token is sampled but never stored.
    assert len(result.stdout.split(",")) == 9
    assert "end of the context of 8 (--context can be up to" in result.stderr


def test_more_context_is_advised_only_if_there_is_more(stories):
    options = ("--tokens", ",".join(["1"] * 129))
    error = error_of(stories.run("run", *options, "--context", 100, status=1))
    assert "context of 100 (--context can be up to 128)" in error
    error = error_of(stories.run("run", *options, status=1))
    assert "context of 128" in error
    assert "--context" not in error
    error = error_of(stories.run("run", *options, "--context", 129, status=1))
    assert "128 tokens that the model was trained for" in error
    assert "`llmc compile --rope-scale`" in error


def test_numbers_are_decimal(stories):
    options = ("--context", "010", "--temp", 1, "--seed", f"0{2**64 - 1}")
    notes = stories.run("run", "--tokens", 1, "--ignore-eos", *options).stderr
    assert "context of 10 " in notes
    assert f"seed {2**64 - 1}" in notes


@pytest.mark.parametrize("flag", ["--top-k", "--top-p", "--min-p", "--seed"])
def test_a_sampling_flag_on_a_greedy_model_gets_a_note(stories, flag):
    options = ("run", "-p", PROMPT, "-n", 1, flag, 1)
    assert re.search(f"note: {flag} .* add --temp", stories.run(*options).stderr)
    assert "note" not in stories.run(*options, "--temp", 1).stderr


def test_generation_ends_when_its_output_is_lost(stories):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, Path("/dev/full").open("w") as full:
        for output in (pipe, full):
            streams = {
                "capture_output": False,
                "stdout": output,
                "stderr": subprocess.PIPE,
            }
            # Python ignores SIGPIPE, and without `restore_signals` so does llmc.
            result = stories.run(
                "run", "-p", PROMPT, status=1, restore_signals=False, **streams
            )
            # A run that reached its end would report its speed first.
            assert result.stderr.startswith("llmc: error: cannot write the output")


def test_a_lost_note_is_no_failure(stories):
    options = ("run", "-p", PROMPT, "--context", 16, "--seed", 1)
    result = stories.run(*options, preexec_fn=lambda: os.close(2))
    assert result.stdout == stories.run(*options).stdout


def test_prompts_from_files_and_with_markup(stories, tmp_path):
    def tokenize(*options):
        return json.loads(stories.run("tokenize", *options).stdout)

    ids = tokenize("-p", PROMPT)
    assert ids == [403, 407, 261, 378]  # As llama.cpp gives them.
    assert tokenize("-p", "") == []
    assert tokenize("-p", "<s>") == [1]
    assert 1 not in tokenize("-p", "<s>", "--literal")

    file = tmp_path / "prompt é.txt"
    file.write_text(PROMPT + "\n", encoding="utf-8-sig")
    assert tokenize("-f", file) == ids
    file.write_text(PROMPT + "\n", newline="\r\n")
    result = stories.run("tokenize", "-f", file)
    assert (json.loads(result.stdout), result.stderr) == (ids, "")
    file.write_bytes(b"one\r\ntwo\r\n")
    assert "CRLF" in stories.run("tokenize", "-f", file).stderr
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        file.write_text("café", encoding=encoding)
        for command in (("tokenize", "-f"), ("run", "-f"), ("eval", "--text")):
            error = error_of(stories.run(*command, file, status=1))
            assert "UTF-8" in error
            assert str(file) in error

    for prompt in ("", "<s>"):
        assert "read 1 tokens" in stories.run("run", "-p", prompt, "-n", 1).stderr


# No length is a whole number of pages, so a fork shares a partly filled one. The longer
# ones have given back their windows' first page, which the truncated fork then needs.
@pytest.mark.parametrize(
    ("name", "length", "target"),
    [
        *(("llama", 75, target) for target in ("x86-64", "sm_86", "sm_90", "gfx1100")),
        ("gemma2", 107, "x86-64-v3"),
        ("gemma2", 107, "sm_89"),
        ("mistral", 139, "x86-64-v3"),
    ],
)
def test_forks_and_truncations_match_fresh_sequences(
    compiler, tiny_model, tmp_path, name, length, target
):
    case = tiny_model(name)
    artifact = compiler(case.model, *case.options, target=target)
    sequences = branching.sequences(length)
    fresh = artifact.logits(sequences)[np.cumsum([*map(len, sequences)]) - 1]
    output = tmp_path / "logits.npy"
    run_program(branching.__file__, artifact, fresh.shape[1], length, output)
    assert relative_error(np.load(output), fresh) < FLOAT_TOLERANCE


def test_bench_reports_what_it_ran(tiny):
    options = ("-p", 9, "-n", 4, "-d", 5, "-r", 3, "--sequences", 2, "--profile")
    result = json.loads(tiny.run("bench", *options, "--json").stdout)
    for phase in ("prefill", "decode"):
        assert len(result[f"{phase}_samples"]) == 3
        assert result[f"{phase}_tps"] == np.median(result[f"{phase}_samples"]) > 0
    assert all(kernel["launches"] % 4 == 0 for kernel in result["decode_kernels"])
    assert "prefill" not in tiny.run("bench", "-p", 0, "-n", 2).stdout


def test_inspect_describes_and_extracts(stories, tmp_path):
    info = json.loads(
        stories.run("inspect", "--json", "--extract", tmp_path / "out").stdout
    )
    assert (info["vocabulary"], info["tokenizer"]) == (512, True)
    assert info["file_bytes"] == stories.path.stat().st_size
    sizes = {
        f"{each['target']}.x86": each["images"][0]["bytes"] for each in info["programs"]
    }
    assert sizes.keys() == {"x86-64.x86", "x86-64-v3.x86"}
    assert {
        file.name: file.stat().st_size for file in (tmp_path / "out").iterdir()
    } == sizes
    assert "x86-64-v3" in stories.run("inspect").stdout


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"GGUF" + data, "not an llmc artifact"),
        (lambda data: data[:8192] + data[8192:].replace(b"\1", b"\2"), "checksum"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_is_named(tiny, tmp_path, damage, message):
    file = tmp_path / "bad.llmc"
    if damage:
        file.write_bytes(damage(tiny.path.read_bytes()))
    error = error_of(
        llmc("eval", file, "--tokens", 1, "--logits", tmp_path / "out.npy", status=1)
    )
    assert message in error
    assert str(file) in error
    assert set(tmp_path.iterdir()) <= {file}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            ("--tokens", "1,2,3,4,5", "--context", 4),
            "5 tokens does not fit the context of 4",
        ),
        (
            ("--tokens", "1,2,999999", "--batch", 1),
            "token 999999 is not in the vocabulary",
        ),
        (("--tokens", 1, "--context", 10**9), "trained for"),
        (("--tokens", 1, "--device", "cuda"), "it was compiled for x86-64-v3"),
    ],
)
def test_a_refused_run_leaves_the_old_output(tiny, tmp_path, options, message):
    assert message in error_of(tiny.run("run", *options, status=1))
    output = tmp_path / "out.npy"
    np.save(output, [1])
    old = output.read_bytes()
    assert message in error_of(tiny.run("eval", *options, "--logits", output, status=1))
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(output, old)]


def test_an_output_never_replaces_the_artifact(tiny, tmp_path):
    file = Path(shutil.copy(tiny.path, tmp_path))
    (tmp_path / "link").symlink_to(file)
    for output in (file, tmp_path / "link", tmp_path, tmp_path / "missing/out.npy"):
        result = llmc("eval", file, "--tokens", 1, "--logits", output, status=1)
        assert error_of(result).startswith("cannot write")
    assert file.read_bytes() == tiny.path.read_bytes()


def test_logits_replace_only_logits_or_an_empty_file(stories, tmp_path):
    output = tmp_path / "out"
    options = ("eval", "--tokens", 1, "--logits", output)
    for precious in (b"GGUF" + bytes(100), b"\x93"):
        output.write_bytes(precious)
        assert "not a .npy file" in error_of(stories.run(*options, status=1))
        assert output.read_bytes() == precious
    output.write_bytes(b"")
    for rows in (1, 2):
        stories.run(*options, *["--tokens", 2] * (rows - 1))
        assert np.load(output).shape == (rows, 512)


def test_extracting_replaces_only_images(stories, tmp_path):
    options = ("inspect", "--extract", tmp_path)
    stories.run(*options)
    file, other = tmp_path / "x86-64.x86", tmp_path / "other"
    image = file.read_bytes()
    earlier = image[:100]
    file.write_bytes(earlier)
    stories.run(*options)
    assert file.read_bytes() == image

    file.write_text("my notes")
    assert str(file) in error_of(stories.run(*options, status=1))
    assert file.read_text() == "my notes"

    other.write_bytes(earlier)
    file.unlink()
    file.symlink_to(other)
    assert "link" in error_of(stories.run(*options, status=1))
    assert other.read_bytes() == earlier


def test_a_file_size_limit_is_an_error_and_leaves_nothing(stories, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    options = ("--tokens", "1,2,3", "--logits", tmp_path / "out.npy")
    result = stories.run("eval", *options, status=1, preexec_fn=limit)
    assert "File too large" in error_of(result)
    assert not any(tmp_path.iterdir())


def test_flags_that_conflict_are_named(stories, tmp_path):
    options = ("--tokens", 1, "--tokens", 2, "--logits", tmp_path / "out.npy")
    error = error_of(stories.run("eval", *options, "--sequences", 1, status=1))
    assert "--sequences 1 is too few for 2 lists of --tokens" in error
    error = error_of(stories.run("bench", "--sequences", 8, "--batch", 4, status=1))
    assert "--sequences 8 is beyond --batch 4" in error


def test_text_needs_a_tokenizer(tiny):
    assert "token ids only" in error_of(tiny.run("run", "-p", PROMPT, status=1))


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "walk",
        "run x",
        "run x -p a -t 0",
        "eval x --tokens 1",
        "run x --tokens 1,,2",
    ],
)
def test_bad_usage_exits_with_2(arguments):
    assert "--help" in error_of(run("llmc-rt", *arguments.split(), status=2))


@pytest.mark.parametrize(
    ("flag", "values"),
    [
        ("--temp", ["-1", "nan", "inf", "", "1e99", "0,5"]),
        ("--top-k", ["-1", "1.5"]),
        ("--top-p", ["2"]),
        ("--min-p", ["-0.1"]),
        ("--repetition-penalty", ["0"]),
        ("--presence-penalty", ["nan"]),
        ("--threads", ["5000"]),
        ("--sequences", ["65537"]),
        ("--context", ["0x10", "", "4k"]),
        ("--seed", ["-1", str(2**64)]),
    ],
)
def test_a_bad_value_is_bad_usage(flag, values):
    for value in values:
        result = run("llmc-rt", "run", "x", "-p", "a", flag, value, status=2)
        assert error_of(result).startswith(f"{flag}: '{value}' is not")
