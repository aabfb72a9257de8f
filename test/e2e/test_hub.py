"""`llmc compile owner/repo`, against a mock Hub and huggingface_hub's cache."""

import fcntl
import json
import os
import pty
import subprocess

import pytest
from gguf_files import Type, write_model
from harness import BIN_DIR, llmc
from huggingface_hub import hf_hub_download, scan_cache_dir
from mock_hub import REPOSITORY, MockHub, etag_of
from transformers import AutoModelForCausalLM

FOLDER = "models--owner--tiny.model"
WEIGHTS = "model.safetensors"
#: Much quicker than a whole compile.
GRAPH_ONLY = ["--target", "x86-64", "--emit", "llm"]
UNNEEDED = dict.fromkeys(
    ["README.md", "pytorch_model.bin", "consolidated.safetensors"], b"not needed"
)


def read_files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def files(tiny_model):
    return read_files(tiny_model("llama").model)


@pytest.fixture
def hub(files):
    hub = MockHub()
    hub.publish(files | UNNEEDED)
    yield hub
    hub.stop()


class User:
    """Has an empty home folder, and knows only the mock Hub."""

    def __init__(self, home, endpoint):
        self.home = home
        self.cache = home / ".cache" / "huggingface" / "hub"
        self.output = home / "model.llmc"
        self.env = {"HOME": str(home), "HF_ENDPOINT": endpoint}

    def run(self, *options, name=REPOSITORY, status=0, **env):
        return llmc("compile", name, *options, status=status, env=self.env | env).stderr

    def compile(self, **settings):
        return self.run("--target", "x86-64", "-o", self.output, **settings)

    def fetch(self, *options, **settings):
        return self.run(*GRAPH_ONLY, *options, **settings)

    def fail(self, **settings):
        message = self.compile(status=1, **settings)
        assert not self.output.exists()
        return message

    def snapshot(self, ref="main"):
        commit = (self.cache / FOLDER / "refs" / ref).read_text()
        return read_files(self.cache / FOLDER / "snapshots" / commit)

    def blob(self, files, suffix=""):
        name = etag_of(WEIGHTS, files[WEIGHTS]) + suffix
        return self.cache / FOLDER / "blobs" / name


@pytest.fixture
def user(hub, tmp_path):
    return User(tmp_path, hub.url)


def test_downloads_only_what_is_needed_and_only_once(hub, user, files):
    progress = user.compile()
    assert f"downloading {WEIGHTS}" in progress
    assert "\r" not in progress
    assert hub.downloads() == sorted(files)
    assert user.snapshot() == files
    first = user.output.read_bytes()

    assert "downloading" not in user.compile()
    assert hub.downloads() == []
    assert user.output.read_bytes() == first


def test_downloads_the_shards_of_the_index(hub, user, tiny_model):
    sharded = read_files(tiny_model("llama-biased").model)
    hub.publish(sharded | UNNEEDED)
    user.fetch()
    assert WEIGHTS not in sharded
    assert user.snapshot() == sharded


def test_downloads_a_freely_named_file(hub, user, files):
    files["4 bit #1.safetensors"] = files.pop(WEIGHTS)
    hub.publish(files)
    user.fetch()
    assert user.snapshot() == files
    user.fetch(HF_HUB_OFFLINE="1")


def test_downloads_the_settings_and_the_file_that_they_name(hub, user, files):
    settings = {"bits": 4, "group_size": 32, "model_file_base_name": "chosen"}
    del files[WEIGHTS]
    files["quantize_config.json"] = json.dumps(settings).encode()
    files["chosen.safetensors"] = b"cut"
    hub.publish(files | UNNEEDED)
    assert "chosen.safetensors is cut short" in user.fail()
    assert hub.downloads() == sorted(files)


@pytest.mark.parametrize("first", ["tokenizer.json", "tokenizer.model"])
def test_downloads_one_tokenizer(hub, user, files, first):
    hub.publish(files | {"tokenizer.model": b"damaged", first: b"damaged"})
    assert first in user.fail()
    assert [name for name in hub.downloads() if "tokenizer" in name] == [first]


#: No test of these chooses one, so they need no contents.
OTHER_GGUF_FILES = [
    "Tiny.Q4_K_M.gguf",
    "Tiny-UD-Q4_K_XL.gguf",
    "Tiny-BF16.gguf",
    "mmproj-F16.gguf",
    "imatrix.gguf",
    "a/Tiny-Q2_K.gguf",
    "b/Tiny-Q2_K.gguf",
    "Tiny-Q6_K-00002-of-00002.gguf",
]


@pytest.fixture
def gguf_parts(hub, tiny_model, tmp_path_factory):
    """Publishes a whole F16 model, and a split one in a folder."""
    folder = tmp_path_factory.mktemp("gguf")
    model = AutoModelForCausalLM.from_pretrained(tiny_model("llama").model).float()
    write_model(model, folder / "tiny-f16.gguf", Type.F16)
    write_model(model, folder / "Tiny-Q4_K.gguf", split_max_tensors=8)
    files = read_files(folder)
    whole = {"tiny-f16.gguf": files.pop("tiny-f16.gguf")}
    parts = {f"Q4_K/{name}": data for name, data in files.items()}
    hub.publish(whole | parts | dict.fromkeys(OTHER_GGUF_FILES, b"other"))
    assert len(parts) > 1
    return sorted(parts)


def test_a_tag_chooses_a_gguf_model(hub, user, gguf_parts):
    user.fetch(name=f"{REPOSITORY}:F16")
    # The header comes first, and then the whole file.
    assert set(hub.downloads()) == {"tiny-f16.gguf"}
    user.fetch(name=f"{REPOSITORY}:q4_k")
    assert set(hub.downloads()) == set(gguf_parts)

    commit = hub.refs["main"]
    for suffix in (f":Q4_K@{commit}", f"@{commit}:tiny-f16.gguf"):
        user.fetch(name=REPOSITORY + suffix)
    user.fetch(name=f"{REPOSITORY}:Q4_K", HF_HUB_OFFLINE="1")
    message = user.fail(name=f"{REPOSITORY}:Q4_K_M", HF_HUB_OFFLINE="1")
    assert "unset HF_HUB_OFFLINE" in message
    assert hub.seen == []


@pytest.mark.parametrize("tag", ["", ":F16", ":Q4_K"])
def test_plans_and_refuses_without_the_weights(hub, user, gguf_parts, files, tag):
    if not tag:
        hub.publish(files)
    name = REPOSITORY + tag
    options = ("--target", "gfx1100", "--vram", "64KiB")

    def plan() -> str:
        return llmc("plan", name, *options, status=1, env=user.env).stdout

    table = plan()
    assert tag or hub.downloads() == ["config.json"]
    assert table in user.run(*options, name=name, status=1)
    cached = {path.suffix for path in user.cache.rglob("*")}
    assert not cached & {".gguf", ".safetensors"}
    user.fetch(name=name)
    assert plan() == table


def test_lists_the_gguf_models_unless_a_tag_chooses_one(hub, user, gguf_parts):
    def choices(suffix):
        lines = user.fail(name=REPOSITORY + suffix).splitlines()[1:]
        return {line.removeprefix(f"  {REPOSITORY}:") for line in lines}

    rivals = {"a/Tiny-Q2_K.gguf", "b/Tiny-Q2_K.gguf"}
    everything = {"f16", "BF16", "Q4_K", "Q4_K_M", "Q4_K_XL", "Q6_K"} | rivals
    assert choices("") == choices(":Q4") == everything
    assert choices(":Q2_K") == rivals
    assert "1 of the 2 parts" in user.fail(name=f"{REPOSITORY}:Q6_K")
    assert hub.downloads() == []


def test_a_tag_needs_gguf_files(user):
    assert "name it without the tag" in user.fail(name=f"{REPOSITORY}:Q4_K_M")


def test_asks_again_when_the_hub_falters(hub, user, files):
    hub.outages = ["/resolve/main/config.json", "/api/models/"]
    user.fetch()
    assert hub.outages == []
    assert user.snapshot() == files


def test_random_weights_need_none(hub, user):
    user.fetch("--weights", "random")
    assert hub.downloads() == ["config.json", "generation_config.json"]


def test_revisions(hub, user, files):
    user.fetch()
    changed = files | {"generation_config.json": b"{}"}
    commit = hub.publish(changed, "refs/pr/1")
    hub.downloads()
    user.fetch(name=f"{REPOSITORY}@refs/pr/1")
    assert hub.downloads() == ["generation_config.json"]
    assert (user.snapshot(), user.snapshot("refs/pr/1")) == (files, changed)

    user.fetch(name=f"{REPOSITORY}@{commit}")
    assert hub.seen == []
    hub.refs["main"] = commit
    user.fetch()
    assert user.snapshot() == changed


def test_works_offline_once_cached(hub, user):
    assert "unset HF_HUB_OFFLINE" in user.fail(HF_HUB_OFFLINE="1")
    assert hub.seen == []
    user.fetch()
    hub.downloads()
    assert "never downloaded" not in user.fetch(HF_HUB_OFFLINE="1")
    assert hub.seen == []
    hub.stop()
    assert "using the cached commit" in user.fetch()


def test_huggingface_hub_reads_our_cache(user, files):
    user.fetch()
    for name, data in files.items():
        path = hf_hub_download(
            REPOSITORY, name, cache_dir=user.cache, local_files_only=True
        )
        assert (user.cache / path).read_bytes() == data
    scan = scan_cache_dir(user.cache)
    assert scan.warnings == []
    assert scan.size_on_disk == sum(map(len, files.values()))


def test_we_read_the_cache_of_huggingface_hub(hub, user, files):
    for name in files:
        hf_hub_download(
            REPOSITORY, name, cache_dir=user.cache, endpoint=hub.url, token=False
        )
    hub.downloads()
    assert "tokenizer.json was never downloaded" in user.fetch(HF_HUB_OFFLINE="1")
    user.fetch()
    assert hub.downloads() == []


@pytest.mark.parametrize(
    ("variable", "below"),
    [("HF_HUB_CACHE", ""), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")],
)
def test_cache_location(user, variable, below):
    user.fetch(**{variable: "~/other place"})
    assert (user.home / "other place" / below / FOLDER / "refs" / "main").exists()
    assert not user.cache.exists()


def test_resumes_within_a_run_and_across_runs(hub, user, files):
    hub.faults = ["cut", 503, "cut", 403]
    assert "the next run resumes it" in user.fail()
    assert user.blob(files, ".incomplete").read_bytes() == files[WEIGHTS][:2000]
    assert "resuming" in user.fetch()
    ranges = [seen.range for seen in hub.seen if seen.server == "storage"]
    assert ranges == [None, *["bytes=1000-"] * 2, *["bytes=2000-"] * 2]
    assert user.snapshot() == files


def test_starts_over_if_the_server_cannot_resume(hub, user, files):
    hub.faults = ["cut", "no ranges"]
    user.fetch()
    assert user.snapshot() == files


@pytest.mark.parametrize("size", [100, 10**7])
def test_discards_a_bad_partial_file(user, files, size):
    partial = user.blob(files, ".incomplete")
    partial.parent.mkdir(parents=True)
    partial.write_bytes(b"x" * size)
    user.fetch()
    assert user.snapshot() == files


def test_replaces_a_deleted_blob(user, files):
    user.fetch()
    user.blob(files).unlink()
    user.fetch()
    assert user.snapshot() == files


@pytest.mark.parametrize(
    ("fault", "message"), [("corrupt", "hash"), ("longer", "that it announced")]
)
def test_refuses_wrong_bytes(hub, user, files, fault, message):
    hub.faults = [fault]
    assert message in user.fail()
    assert not user.blob(files).exists()
    user.fetch()
    assert user.snapshot() == files


def test_checks_the_hash_of_small_files(hub, user):
    hub.headers = {"X-Linked-Etag": "0" * 40}
    assert "config.json does not have the hash" in user.fail()


def test_checks_for_disk_space(hub, user):
    hub.headers = {"X-Linked-Size": str(2**60)}
    assert "make room" in user.fail()


def test_waits_for_another_downloader(hub, user, files):
    blob = user.blob(files)
    lock = user.cache / ".locks" / FOLDER / f"{blob.name}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        command = [BIN_DIR / "llmc", "compile", REPOSITORY, *GRAPH_ONLY]
        process = subprocess.Popen(command, env=user.env, stderr=subprocess.PIPE)
        assert any(b"waiting for another" in line for line in process.stderr)
        blob.write_bytes(files[WEIGHTS])
    process.communicate()
    assert process.returncode == 0
    assert WEIGHTS not in hub.downloads()


def test_a_terminal_gets_a_bar(user):
    screen, terminal = pty.openpty()
    arguments = ["compile", REPOSITORY, *GRAPH_ONLY]
    llmc(*arguments, env=user.env, capture_output=False, stderr=terminal)
    os.close(terminal)
    with os.fdopen(screen, "rb") as output:
        shown = output.read1(1 << 16).decode()
    assert f"\r{WEIGHTS:32} [{'=' * 16}] 100%" in shown


@pytest.mark.parametrize("source", ["variable", "file"])
def test_the_token_goes_to_the_hub_alone(hub, user, source):
    hub.token = "made-up"
    assert "is gated; accept its terms" in user.fail()
    assert "check that your token" in user.fail(HF_TOKEN="another")
    hub.downloads()

    if source == "file":
        user.cache.parent.mkdir(parents=True, exist_ok=True)
        (user.cache.parent / "token").write_text("\ufeffmade-up\r\n", "utf-8")
    user.fetch(HF_TOKEN="made-up" if source == "variable" else "")
    assert {(seen.server, seen.authorization) for seen in hub.seen} == {
        ("hub", "Bearer made-up"),
        ("storage", None),
    }


@pytest.mark.parametrize("name", ["../../../../x.safetensors", "{home}/x.safetensors"])
def test_shard_names_stay_in_the_cache(hub, user, files, name):
    name = name.format(home=user.home)
    index = json.dumps({"weight_map": {"tensor": name}}).encode()
    files[name] = files.pop(WEIGHTS)
    hub.publish(files | {f"{WEIGHTS}.index.json": index})
    assert "not a file of its folder" in user.fail()
    assert list(user.home.rglob("x.safetensors")) == []


@pytest.mark.parametrize("header", ["X-Linked-Etag", "X-Repo-Commit"])
def test_headers_stay_in_the_cache(hub, user, header):
    hub.headers = {header: "../../../x"}
    assert "no valid commit, hash and size" in user.fail()
    assert list(user.home.iterdir()) == []


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["config.json", "pytorch_model.bin"], "only pickled weights"),
        (["config.json", "m.q4.gguf"], f"name one of these:\n  {REPOSITORY}:q4\n"),
        (["m.q4.gguf"], f"name one of these:\n  {REPOSITORY}:q4\n"),
        (["config.json", "a.safetensors", "b.safetensors"], "a.safetensors, b.safe"),
        ([WEIGHTS], "has no config.json"),
    ],
)
def test_explains_an_unusable_repository(hub, user, files, names, message):
    hub.publish({name: files.get(name, b"{}") for name in names})
    assert message in user.fail()
    assert hub.downloads() == []


def test_explains_other_failures(hub, user):
    assert "nor a repository" in user.fail(name="owner/missing")
    assert 'no branch, tag or commit "v9"' in user.fail(name=f"{REPOSITORY}@v9")
    assert "HF_ENDPOINT is" in user.fail(HF_ENDPOINT="not a URL")
    assert "a token and nothing else" in user.fail(HF_TOKEN="two\nlines")
    (user.home / "file").touch()
    assert "HF_HUB_CACHE" in user.fail(HF_HUB_CACHE="~/file")
    hub.stop()
    assert "check the network" in user.fail()


def test_checks_the_config_and_the_output_before_the_weights(hub, user, files):
    assert "beyond the" in user.fetch("--context", 99999, status=1)
    user.output.write_text("notes")
    assert "not an llmc artifact" in user.compile(status=1)
    config = json.loads(files["config.json"]) | {"model_type": "mamba"}
    hub.publish(files | {"config.json": json.dumps(config).encode()})
    assert "mamba" in user.fetch(status=1)
    assert WEIGHTS not in hub.downloads()


def test_keeps_the_cached_commit_until_a_new_one_is_whole(hub, user, files):
    user.fetch()
    hub.publish(files | {WEIGHTS: files[WEIGHTS][::-1]})
    user.fetch("--weights", "random")
    user.fetch(HF_HUB_OFFLINE="1")
    hub.faults = [403]
    note = user.fetch()
    assert "using the cached commit" in note
    assert "HTTP 403" in note
    assert user.snapshot() == files


def test_does_not_show_the_endpoints_password(hub, user):
    hub.token = "unknown"
    message = user.fail(HF_ENDPOINT=hub.url.replace("//", "//me:secret@"))
    assert hub.url in message
    assert "secret" not in message
