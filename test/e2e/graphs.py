"""Writes small llm graphs as text, and evaluates them with numpy on the way."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf_files import Stored, Type, decode, encode, write_tensors
from harness import FLOAT_TOLERANCE, Case, random_sequences

VOCABULARY = 67

ACTIVATIONS = {
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "gelu_tanh": lambda x: (
        x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    ),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
}


def quant(code: str, scales=(), offsets=(), extra: str = "") -> str:
    """An `#llm.quant` whose factors are each (type, columns of a row)."""
    parts = [code]
    for name, factors in (("scales", scales), ("offsets", offsets)):
        if factors:
            listed = ", ".join(
                f"<{kind} per [1, {columns}]>" for kind, columns in factors
            )
            parts.append(f"{name} [{listed}]")
    return f"#llm.quant<{', '.join(parts)}{extra}>"


def permuted(quantization: str, order: np.ndarray) -> str:
    return quantization.removesuffix(">") + f", permutation {order.ravel().tolist()}>"


HALF_32, HALF_256 = ("f16", 32), ("f16", 256)
CODEBOOK = f", codebook {list(gguf.quants.IQ4_NL.kvalues)}"
FORMATS = {
    Type.F32: quant("f32"),
    Type.F16: quant("f16"),
    Type.BF16: quant("bf16"),
    Type.Q4_0: quant("si4", [HALF_32]),
    Type.Q4_1: quant("ui4", [HALF_32], [HALF_32]),
    Type.Q5_0: quant("si5", [HALF_32]),
    Type.Q5_1: quant("ui5", [HALF_32], [HALF_32]),
    Type.Q8_0: quant("si8", [HALF_32]),
    Type.Q2_K: quant("ui2", [HALF_256, ("ui4", 16)], [HALF_256, ("ui4", 16)]),
    Type.Q3_K: quant("si3", [HALF_256, ("si6", 16)]),
    Type.Q4_K: quant("ui4", [HALF_256, ("ui6", 32)], [HALF_256, ("ui6", 32)]),
    Type.Q5_K: quant("ui5", [HALF_256, ("ui6", 32)], [HALF_256, ("ui6", 32)]),
    Type.Q6_K: quant("si6", [HALF_256, ("si8", 16)]),
    Type.IQ4_NL: quant("ui4", [HALF_32], extra=CODEBOOK),
    Type.IQ4_XS: quant("ui4", [HALF_256, ("si6", 32)], extra=CODEBOOK),
}


@dataclass(frozen=True)
class Value:
    name: str
    type: str
    data: np.ndarray


class Graph:
    """Each method adds the op of its name, for sequences of the given lengths."""

    def __init__(self, *lengths: int):
        self.random = np.random.default_rng(0)
        self.sequences = random_sequences(VOCABULARY, *lengths)
        self.positions = np.concatenate([np.arange(length) for length in lengths])
        self.lines = ["%tokens = llm.input tokens"]
        self.tensors: dict[str, Stored] = {}
        #: Tokens for which f32 arithmetic might round an activation the other way.
        self.near_ties: set[int] = set()

    def op(self, text: str, kind: str, data: np.ndarray) -> Value:
        name = f"%{len(self.lines)}"
        self.lines.append(f"{name} = llm.{text}")
        return Value(name, kind, data.astype(np.float64))

    def weight(self, stored: Stored, asked: str | None = None) -> Value:
        """`asked` is a format to quantize to, which must hold the values exactly."""
        name, data = f"w{len(self.tensors)}", decode(stored)
        self.tensors[name] = stored
        kind = f"tensor<{len(data)}xf32>"
        if data.ndim == 2:
            kind = f"!llm.matrix<{len(data)} x {data.shape[1]}, {asked or FORMATS[stored[0]]}>"
        return self.op(f'weight "{name}" : {kind}', kind, data)

    def stack(self, experts: list[Stored], orders: np.ndarray | None = None) -> Value:
        """With `orders`, stored column k of expert e meets input `orders[e, k]`."""
        name = f"w{len(self.tensors)}.{{}}"
        self.tensors |= {name.format(e): stored for e, stored in enumerate(experts)}
        data, quantization = np.stack([*map(decode, experts)]), FORMATS[experts[0][0]]
        if orders is not None:
            data = np.take_along_axis(data, orders.argsort()[:, None], axis=2)
            quantization = permuted(quantization, orders)
        kind = "!llm.matrix<{} of {} x {}, {}>".format(*data.shape, quantization)
        return self.op(f'weight "{name}" : {kind}', kind, data)

    def floats(self, *shape: int, spread: float = 1) -> Value:
        """A random weight in f32, of values that f16 holds too."""
        values = self.random.normal(scale=spread, size=shape).astype(np.float16)
        return self.weight(encode(Type.F32, values))

    def input(self, width: int, spread: float = 1) -> Value:
        return self.embed(self.floats(VOCABULARY, width, spread=spread))

    def embed(self, table: Value) -> Value:
        kind = f"tensor<?x{table.data.shape[1]}xf32>"
        rows = table.data[np.concatenate(self.sequences)]
        return self.op(
            f"embed {table.name}[%tokens] : {table.type} -> {kind}", kind, rows
        )

    def linear(self, x: Value, matrix: Value) -> Value:
        kind = f"tensor<?x{matrix.data.shape[-2]}xf32>"
        text = f"linear {x.name}, {matrix.name} : {x.type}, {matrix.type} -> {kind}"
        return self.op(text, kind, x.data @ matrix.data.swapaxes(-1, -2))

    def mixture(
        self,
        x: Value,
        scores: Value,
        top: int,
        renormalized: bool,
        expert: Callable[[Value], Value],
    ) -> Value:
        """Within `expert`, a value has every expert's answer to every token."""
        start = len(self.lines)
        self.lines.append("")
        rows = np.broadcast_to(x.data, (scores.data.shape[1], *x.data.shape))
        answer = expert(Value(f"%row{start}", x.type, rows))
        self.lines[start] = (
            f"%{start} = llm.mixture {x.name} by {scores.name} top {top}"
            f"{' renormalized' * renormalized} : {x.type}, {scores.type} -> {answer.type}"
            f" {{\n  ^bb0(%row{start}: {x.type}):"
        )
        self.lines.append(f"llm.yield {answer.name} : {answer.type} }}")

        shares = np.exp(scores.data)
        is_chosen = (-scores.data).argsort(kind="stable").argsort() < top
        total = (shares * is_chosen if renormalized else shares).sum(1, keepdims=True)
        mixed = np.einsum("te,etc->tc", shares * is_chosen / total, answer.data)
        return Value(f"%{start}", answer.type, mixed)

    def rounded(self, x: Value) -> Value:
        """`x` as integer weights meet it. This adds no op: the compiler does."""
        blocks = x.data.reshape(-1, 32)
        scales = np.abs(blocks).max(axis=1, keepdims=True) / 127
        codes = blocks / scales
        is_close = np.abs(codes % 1 - 0.5).reshape(x.data.shape).min(axis=1) < 1e-3
        self.near_ties |= set(np.concatenate(self.sequences)[is_close])
        values = np.rint(codes) * scales
        return Value(x.name, x.type, values.reshape(x.data.shape))

    def project(self, x: Value, outputs: int) -> Value:
        inputs = x.data.shape[1]
        return self.linear(x, self.floats(outputs, inputs, spread=inputs**-0.5))

    def add(self, x: Value, y: Value) -> Value:
        return self.op(
            f"add {x.name}, {y.name} : {x.type}, {y.type}", x.type, x.data + y.data
        )

    def mul(self, x: Value, y: Value) -> Value:
        return self.op(
            f"mul {x.name}, {y.name} : {x.type}, {y.type}", x.type, x.data * y.data
        )

    def constant(self, value: float, width: int) -> Value:
        kind = f"tensor<{width}xf32>"
        return self.op(
            f"constant dense<{value:e}> : {kind}", kind, np.full(width, value)
        )

    def activation(self, function: str, x: Value) -> Value:
        text = f"activation {function} {x.name} : {x.type}"
        return self.op(text, x.type, ACTIVATIONS[function](x.data))

    def norm(self, kind: str, x: Value, span: int, epsilon: float = 0.01) -> Value:
        runs = x.data.reshape(-1, span)
        if kind == "layer":
            runs = runs - runs.mean(axis=1, keepdims=True)
        runs = runs / np.sqrt(np.mean(runs**2, axis=1, keepdims=True) + epsilon)
        text = f"norm {kind} {x.name} span {span} epsilon {epsilon:e} : {x.type}"
        return self.op(text, x.type, runs.reshape(x.data.shape))

    def rope(self, pairing: str, x: Value, head_size: int, pairs: int) -> Value:
        index = np.arange(pairs)
        frequencies = 1 / (index + 1)
        first, second = (
            (index, index + pairs)
            if pairing == "halves"
            else (2 * index, 2 * index + 1)
        )
        heads = x.data.reshape(len(x.data), -1, head_size).copy()
        angles = self.positions[:, None, None] * frequencies
        turned = (heads[..., first] + 1j * heads[..., second]) * np.exp(1j * angles)
        heads[..., first], heads[..., second] = turned.real, turned.imag
        listed = ", ".join(f"{frequency:.9e}" for frequency in frequencies)
        text = f"rope {pairing} {x.name} head_size {head_size} frequencies [{listed}] : {x.type}"
        return self.op(text, x.type, heads.reshape(x.data.shape))

    def attention(
        self,
        query: Value,
        key: Value,
        value: Value,
        head_size: int,
        window: int = 0,
        cap: float = 0,
        cache: str = "",
    ) -> Value:
        """The result is that of a `cache` that rounds nothing."""
        scale = 2 / math.sqrt(head_size)
        q, k, v = (
            x.data.reshape(len(x.data), -1, head_size).swapaxes(0, 1)
            for x in (query, key, value)
        )
        k, v = (x.repeat(len(q) // len(x), axis=0) for x in (k, v))
        token = np.arange(len(self.positions))
        visible = (token <= token[:, None]) & (
            token >= (token - self.positions)[:, None]
        )
        scores, settings = scale * q @ k.swapaxes(1, 2), ""
        if window:
            visible &= token[:, None] - token < window
            settings += f" window {window}"
        if cap:
            scores = cap * np.tanh(scores / cap)
            settings += f" cap {cap:e}"
        if cache:
            settings += f" cache {cache}"
        scores = np.where(visible, scores, -np.inf)
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        result = shares / shares.sum(axis=2, keepdims=True) @ v
        text = (
            f"attention {query.name}, {key.name}, {value.name} head_size {head_size} "
            f"scale {scale:.9e}{settings} : {query.type}, {key.type}"
        )
        return self.op(
            text, query.type, result.swapaxes(0, 1).reshape(query.data.shape)
        )

    def save(
        self,
        path: Path,
        output: Value,
        batches: tuple[int, ...],
        activations: str = "float",
        tolerance: float = FLOAT_TOLERANCE,
    ) -> Case:
        """Writes the .mlir file `path`, and its checkpoint beside it."""
        checkpoint = path.with_suffix(".gguf")
        write_tensors(gguf.GGUFWriter(checkpoint, "graph"), self.tensors)
        body = "\n  ".join([*self.lines, f"llm.output {output.name} : {output.type}"])
        header = f'llm.model "{path.stem}" context 2048 checkpoint "{checkpoint.name}"'
        path.write_text(f"{header} {{\n  {body}\n}}\n")
        options = ("--activations", activations)
        return Case(path, options, self.sequences, output.data, tolerance, batches)
