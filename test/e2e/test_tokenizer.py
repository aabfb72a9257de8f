"""Compares libllmc-text with Hugging Face's tokenizers on seeded text."""

import itertools
import json
import random

import gguf
import pytest
import tokenizer_styles as styles
from gguf_files import write_tensors
from text_api import ADD_SPECIAL, PARSE_SPECIAL, SHOW_SPECIAL, import_text
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

PUBLISHED = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
TEXTS = styles.random_texts(1, 1000)


def import_tokenizer(reference, folder, config=None):
    reference.save(str(folder / "tokenizer.json"))
    if config:
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return import_text(folder)


def load(name):
    return styles.STYLES[name]()


@pytest.fixture(scope="module", params=[*styles.STYLES, *PUBLISHED])
def pair(request, tmp_path_factory, hub_model):
    if request.param in PUBLISHED:
        folder = hub_model(request.param)
        reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
        return import_text(folder), reference
    reference = load(request.param)
    return import_tokenizer(reference, tmp_path_factory.mktemp("text")), reference


def assert_same_ids(ours, reference, texts):
    for text in texts:
        assert ours.encode(text, ADD_SPECIAL | PARSE_SPECIAL) == (
            reference.encode(text).ids
        ), ascii(text)


def test_encode(pair):
    assert_same_ids(*pair, TEXTS)


def test_encode_as_plain_text(pair):
    ours, reference = pair
    reference = Tokenizer.from_str(reference.to_str())
    reference.encode_special_tokens = True
    for text in TEXTS:
        expected = reference.encode(text, add_special_tokens=False).ids
        assert ours.encode(text) == expected, ascii(text)


def test_decode_and_stream(pair):
    ours, reference = pair
    for text in TEXTS[:300]:
        tokens = ours.encode(text)
        for flags in (0, SHOW_SPECIAL):
            expected = reference.decode(tokens, skip_special_tokens=not flags)
            assert ours.decode(tokens, flags) == expected, ascii(text)
            assert "".join(ours.stream(tokens, flags)) == expected, ascii(text)


@pytest.mark.parametrize("name", ["llama2", "llama3", "falcon"])
def test_round_trip(name, tmp_path):
    ours = import_tokenizer(load(name), tmp_path)
    for text in TEXTS:
        text = text.replace("▁", "_")
        assert ours.decode(ours.encode(text, ADD_SPECIAL)) == text


def test_tokens_in_any_order_decode_to_valid_text(tmp_path):
    reference = styles.llama3()
    ours = import_tokenizer(reference, tmp_path)
    rng = random.Random(2)
    for _ in range(500):
        tokens = rng.choices(range(reference.get_vocab_size() + 5), k=12)
        assert "".join(ours.stream(tokens)) == reference.decode(tokens), tokens


@pytest.mark.parametrize("decoder", [None, decoders.Metaspace()])
def test_other_decoders(decoder, tmp_path):
    reference = styles.metaspace("always", split=True)
    reference.decoder = decoder
    ours = import_tokenizer(reference, tmp_path)
    for text in TEXTS[:200]:
        tokens = ours.encode(text)
        assert ours.decode(tokens) == reference.decode(tokens), ascii(text)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior",
    ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"],
)
def test_split_behaviors(behavior, invert, tmp_path):
    # Trained without splitting, so that any cut changes the tokens.
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    reference = styles.byte_level(spell)
    pattern = Regex(r"\s|\d+$|^\p{Lu}|[\u0430-\u044f\p{Han}]")
    reference.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(pattern, behavior, invert),
            pre_tokenizers.Split(".", "isolated"),
            spell,
        ]
    )
    assert_same_ids(import_tokenizer(reference, tmp_path), reference, TEXTS[:300])


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("llama2", {"legacy": True}),
        ("llama2", {"legacy": False}),
        ("llama2", {"add_prefix_space": False}),
        ("llama2-normalized-markup", {"legacy": False}),
        ("llama2-normalized-markup", {"legacy": True}),
        ("metaspace-first", {"legacy": True}),
        ("metaspace-first", {"add_prefix_space": False}),
        ("metaspace-first", {"add_bos_token": False, "add_eos_token": True}),
        ("stripping", {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": False}),
    ],
    ids=str,
)
def test_config_amends_the_prefix_space(name, config, tmp_path):
    from transformers import AutoTokenizer

    config = {"tokenizer_class": "LlamaTokenizer"} | config
    ours = import_tokenizer(load(name), tmp_path, config)
    reference = AutoTokenizer.from_pretrained(tmp_path)
    for text in ["the quick", "<s>the</s>quick 42", "a\n</s>\nI"]:
        tokens = ours.encode(text, ADD_SPECIAL | PARSE_SPECIAL)
        assert tokens == reference.encode(text), text


def test_config_adds_tokens(tmp_path):
    from transformers import AutoTokenizer

    tokenizer = styles.qwen()
    first = tokenizer.get_vocab_size()
    added = {
        first + i: {"content": f"<new{i}>", "special": i % 2 == 0} for i in range(3)
    }
    config = {"added_tokens_decoder": added, "eos_token": "quick"}
    ours = import_tokenizer(tokenizer, tmp_path, config)
    reference = AutoTokenizer.from_pretrained(tmp_path)
    text = "<new2>the quick<new0><new1>"
    tokens = ours.encode(text, PARSE_SPECIAL)
    assert tokens == reference.encode(text)
    assert ours.decode(tokens) == reference.decode(tokens, skip_special_tokens=True)


@pytest.mark.parametrize("name", ["llama2", "qwen"])
@pytest.mark.parametrize("unit", ["thequick", " ", "\u0307\u0323"], ids=ascii)
def test_a_megabyte_in_one_piece(name, unit, tmp_path):
    reference = load(name)
    ours = import_tokenizer(reference, tmp_path)
    text = unit * (2**20 // len(unit.encode()))
    assert ours.encode(text) == reference.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("seed", range(4))
def test_long_words_under_merges_in_any_order(seed, tmp_path):
    """A long word is merged in windows, and such merges reach far across them."""
    rng, tokens, merges = random.Random(seed), ["a", "b"], []
    while len(merges) < 60:
        left, right = rng.choices(tokens, k=2)
        if left + right not in tokens:
            tokens.append(left + right)
            merges.append((left, right))
    rng.shuffle(merges)
    # Each letter of a chain merges with the next before the one behind can, so
    # where the chain ends decides how all of it pairs up.
    chain = [chr(0x4E00 + i) for i in range(900)]
    merges += reversed(list(itertools.pairwise(chain)))
    tokens += [*chain, *map("".join, itertools.pairwise(chain))]
    reference = Tokenizer(models.BPE({t: i for i, t in enumerate(tokens)}, merges))
    reference.decoder = decoders.Fuse()

    def part() -> str:
        start = rng.randrange(len(chain))
        run = chain[start : start + rng.randrange(len(chain))]
        return "".join(run + rng.choices(tokens[:62], k=rng.randrange(300)))

    texts = ["".join(part() for _ in range(3)) for _ in range(30)]
    assert_same_ids(import_tokenizer(reference, tmp_path), reference, texts)


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("llama3", "llama-bpe"),
        ("qwen", "qwen2"),
        ("falcon", "falcon"),
        ("tekken", "tekken"),
    ],
)
def test_a_gguf_rule_splits_as_the_original_does(name, rule, tmp_path):
    reference = load(name)
    file = json.loads(reference.to_str())
    kinds = {
        token["id"]: gguf.TokenType.CONTROL
        if token["special"]
        else gguf.TokenType.USER_DEFINED
        for token in file["added_tokens"]
    }
    ids = range(reference.get_vocab_size())
    writer = gguf.GGUFWriter(tmp_path / "vocabulary.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(rule)
    writer.add_token_list([reference.id_to_token(i) for i in ids])
    writer.add_token_types([kinds.get(i, gguf.TokenType.NORMAL) for i in ids])
    writer.add_token_merges([" ".join(pair) for pair in file["model"]["merges"]])
    writer.add_bos_token_id(reference.token_to_id("<s>"))
    write_tensors(writer, {})
    ours = import_text(tmp_path / "vocabulary.gguf")
    assert_same_ids(ours, reference, ["What is 3333+777?", *TEXTS])


def test_a_chat_prompt_has_one_bos(test_data, tmp_path):
    from transformers import AutoTokenizer

    template = test_data / "templates" / "meta-llama-Llama-3.2-3B-Instruct.jinja"
    config = {"bos_token": "<s>", "chat_template": template.read_text()}
    ours = import_tokenizer(load("llama3"), tmp_path, config)
    reference = AutoTokenizer.from_pretrained(tmp_path)
    messages = [{"role": "user", "content": "the quick"}]
    prompt = reference.apply_chat_template(messages, tokenize=False)
    tokens = ours.encode(prompt, PARSE_SPECIAL)
    assert tokens == reference.apply_chat_template(messages)["input_ids"]
    assert tokens.count(reference.bos_token_id) == 1
