"""The timings of latency.py that go through the C API."""

import ctypes as c
import re
import statistics
import sys
import sysconfig
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tokenizer_styles
import tokenizers
from c_api import Options, Sampling, Session, array
from text_api import import_text

STYLES = {"byte-level": "llama3", "SentencePiece": "llama2"}
SETTINGS: dict[str, dict[str, float]] = {
    "Greedy": {"temperature": 0},
    "Temperature alone": {},
    "Top-k 40, top-p 0.9": {"top_k": 40, "top_p": 0.9},
    "Top-p 0.9": {"top_p": 0.9},
    "Min-p 0.05": {"min_p": 0.05},
    "Top-k 40, top-p 0.9, penalties": {
        "top_k": 40,
        "top_p": 0.9,
        "repetition_penalty": 1.1,
        "presence_penalty": 0.5,
    },
}
#: The standard deviation of normal logits. Top-p 0.9 keeps few tokens, or most.
SPREADS = {"Peaked": 5, "Flat": 1}


def time_call(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def create_sampler(session: Session, **settings: float) -> Any:
    plain = {"repetition_penalty": 1, "temperature": 1, "top_p": 1}
    sampling = Sampling(**(plain | settings))
    return session.get(
        c.c_void_p, "sampler_create", session.artifact, c.byref(sampling)
    )


def sample(session: Session, sampler: Any) -> None:
    session.get(c.c_int32, "sample", sampler, session.handle, 0)


def time_first_token(artifact: Path) -> tuple[float, float]:
    """From opening the file to a token after eight, and to having a session."""
    start = time.perf_counter()
    with Session(str(artifact), Options()) as session:
        loaded = time.perf_counter()
        session.step({session.create_sequence(): range(8)})
        sample(session, sampler := create_sampler(session))
        end = time.perf_counter()
        session.library.llmc_sampler_free(sampler)
    return end - start, loaded - start


def time_idleness(artifact: Path) -> float:
    with Session(str(artifact), Options()) as session:
        session.step({session.create_sequence(): [1]})
        start = time.process_time()
        time.sleep(1)
        return time.process_time() - start


def time_sampling(
    artifact: Path, vocabulary: int
) -> tuple[float, dict[str, list[float]]]:
    """The median step, and the median draw by settings and spread."""
    random, steps = np.random.default_rng(0), []
    with Session(str(artifact), Options()) as session:
        sequence = session.create_sequence()

        def time_draw(sampler: Any, spread: float) -> float:
            logits = random.standard_normal(vocabulary, np.float32) * np.float32(spread)
            session.call("sequence_truncate", session.handle, sequence, 0)
            # The first step wakes the workers.
            session.step({sequence: [1]})
            steps.append(time_call(lambda: session.step({sequence: [1]})))
            # Random weights give only flat logits, so others take their place.
            row = session.get(c.c_void_p, "get_logits", session.handle, 0)
            c.memmove(row, logits.ctypes.data, logits.nbytes)
            return time_call(lambda: sample(session, sampler))

        rows = {}
        for name, settings in SETTINGS.items():
            sampler = create_sampler(session, **settings)
            seen = array(c.c_int32, random.integers(vocabulary, size=1000).tolist())
            session.call("sampler_observe", sampler, seen, c.c_size_t(len(seen)))
            rows[name] = [
                statistics.median(time_draw(sampler, spread) for _ in range(21))
                for spread in SPREADS.values()
            ]
            session.library.llmc_sampler_free(sampler)
    return statistics.median(steps), rows


@cache
def list_texts() -> dict[str, str]:
    """Prose and code from Python's own library, 10 MB or more of each kind."""
    library = Path(sysconfig.get_path("stdlib"))
    files = sorted(library.glob("*.py")) + sorted(library.glob("*/*.py"))
    text = "".join(file.read_bytes().decode("ascii", "ignore") for file in files)
    letters = re.sub("[^a-z]+", "", text)
    kinds = {"Python's library": text, "Its letters alone": letters, "One letter": "a"}
    return {kind: each * (10_000_000 // len(each) + 1) for kind, each in kinds.items()}


@cache
def train_tokenizer(style: str) -> Any:
    """The tests' tokenizer of that style, with a vocabulary of a real one's order."""
    library: Any = tokenizers
    tokenizer: Any = tokenizer_styles.STYLES[STYLES[style]]()
    markup = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    trainer = library.trainers.BpeTrainer(
        vocab_size=32000,
        show_progress=False,
        special_tokens=markup,
        initial_alphabet=library.pre_tokenizers.ByteLevel.alphabet(),
    )
    # SentencePiece trains on words, though it encodes a text as one.
    splitter = tokenizer.pre_tokenizer
    tokenizer.pre_tokenizer = splitter or library.pre_tokenizers.Metaspace()
    tokenizer.train_from_iterator(
        list_texts()["Python's library"][:4_000_000].splitlines(), trainer
    )
    tokenizer.pre_tokenizer = splitter
    return tokenizer


def time_encoding(folder: Path, reference: Any, texts: list[str]) -> list[float]:
    """The reference's time for the first text, then llmc's for each."""
    ours = import_text(folder)
    encode = partial(reference.encode, texts[0], add_special_tokens=False)
    if ours.encode(texts[0]) != encode().ids:
        sys.exit("llmc's tokens differ from the reference's")
    return [
        time_call(encode),
        *(time_call(partial(ours.encode, text)) for text in texts),
    ]
