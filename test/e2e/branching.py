"""Forks and truncates through the C API, and saves the last logits of `SEQUENCES`.

It is a program, `branching.py LIBRARY ARTIFACT VOCABULARY OUT.npy`, so that it can run
under the emulator.
"""

import ctypes as c
import sys

import numpy as np

# Not a whole number of cache pages, so that a fork shares a partly filled one.
PROMPT = list(range(3, 3 + 75))
KEPT = 21
SEQUENCES = [[*PROMPT, 7], [*PROMPT, 8, 9], [*PROMPT[:KEPT], 10], [*PROMPT, 7, 11]]


class Options(c.Structure):
    _fields_ = (
        ("device", c.c_char_p),
        *(
            (name, c.c_uint32)
            for name in ("threads", "context", "sequences", "cache_tokens")
        ),
        *((name, c.c_uint32) for name in ("step_tokens", "logit_rows")),
        ("profile", c.c_bool),
    )


def main(library_path: str, artifact_path: str, vocabulary: str, output: str) -> None:
    library = c.CDLL(library_path)
    library.llmc_last_error.restype = c.c_char_p

    def call(name: str, *arguments: object) -> None:
        assert getattr(library, f"llmc_{name}")(*arguments) == 0, (
            library.llmc_last_error()
        )

    def get(kind: type, name: str, *arguments: object):
        result = kind()
        call(name, *arguments, c.byref(result))
        return result

    artifact = get(c.c_void_p, "artifact_open", artifact_path.encode())
    session = get(c.c_void_p, "session_create", artifact, c.byref(Options(sequences=3)))

    def append(sequence: c.c_uint32, *tokens: int) -> list[float]:
        count = len(tokens)
        call(
            "append", session, sequence, (c.c_int32 * count)(*tokens), c.c_size_t(count)
        )
        return get(c.POINTER(c.c_float), "get_logits", session, 0)[: int(vocabulary)]

    parent = get(c.c_uint32, "sequence_create", session)
    append(parent, *PROMPT)
    twin, shortened = (
        get(c.c_uint32, "sequence_fork", session, parent) for _ in range(2)
    )
    call("sequence_truncate", session, shortened, KEPT)
    # The parent also goes last, when it would see any write to a page that it shares.
    rows = [
        append(parent, 7),
        append(twin, 8, 9),
        append(shortened, 10),
        append(parent, 11),
    ]
    np.save(output, np.array(rows))
    library.llmc_session_free(session)
    library.llmc_artifact_free(artifact)


if __name__ == "__main__":
    main(*sys.argv[1:])
