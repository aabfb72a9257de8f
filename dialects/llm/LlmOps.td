// The ops of the llm dialect.

include "dialects/llm/LlmDialect.td"
include "mlir/IR/BuiltinAttributes.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Llm_Op<string mnemonic, list<Trait> traits = []>
    : Op<Llm_Dialect, mnemonic, traits>;

def Llm_Count : ConfinedAttr<I64Attr, [IntPositive]>;

def Llm_ModelOp : Llm_Op<"model", [IsolatedFromAbove, NoRegionArguments]> {
  let summary = "The graph of one step";
  let description = [{
    `context` is the trained length. `checkpoint` is the folder or file in which
    `llm.weight` finds its tensors.

    ```mlir
    llm.model "tiny" context 2048 checkpoint "models/tiny" {
      ...
      llm.output %logits : tensor<?x32000xf32>
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, Llm_Count:$context_length,
                       OptionalAttr<StrAttr>:$checkpoint);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $name `context` $context_length (`checkpoint` $checkpoint^)?
    attr-dict-with-keyword $body
  }];
  let hasRegionVerifier = 1;
}

def Llm_OutputOp : Llm_Op<"output", [Pure, Terminator]> {
  let summary = "Names the logits";
  let arguments = (ins Llm_Rows:$logits);
  let assemblyFormat = "$logits attr-dict `:` type($logits)";
}

def Llm_InputOp : Llm_Op<"input", [Pure]> {
  let summary = "Each token's id or position";
  let description = [{
    ```mlir
    %positions = llm.input positions
    ```
  }];
  let arguments = (ins Llm_InputKind:$kind);
  let results = (outs Llm_Indices:$result);
  let assemblyFormat = "$kind attr-dict";
}

def Llm_WeightOp : Llm_Op<"weight", [Pure]> {
  let summary = "A tensor of the checkpoint";
  let description = [{
    The result is the tensor's rows (a vector's elements) from `first_row` on.
    A `transposed` matrix is stored with a row for each input. A vector is
    `repeat` copies of the stored elements, end to end. Where the type's format
    is `si4` or `si8` with one scale for each group of a row, stored floats are
    quantized to it; any other format must be the stored one.

    With `picked`, row `r` is instead row `first_row + picked[r]`; a stack may
    list rows for each expert in turn. After that, `paired = [head, rotary]`
    reorders the first `rotary` rows of each `head`: rows `i` and
    `i + rotary / 2` become rows `2i` and `2i + 1`.

    With `columns = [first, stored]`, the tensor has `stored` columns, and the
    result takes its own from `first` on. It may not start within a block of a
    factor, unless it ends there too.

    A stack is one tensor of three dimensions, or has a `{}` in its name that
    stands for the number of each expert.

    ```mlir
    %k = llm.weight "h.0.attn.c_attn.weight" {first_row = 768, transposed}
        : !llm.matrix<768 x 768, #llm.quant<f32>>
    ```
  }];
  let arguments = (ins
    StrAttr:$name,
    UnitAttr:$transposed,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$first_row,
    DefaultValuedAttr<Llm_Count, "1">:$repeat,
    OptionalAttr<ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>>:$paired,
    OptionalAttr<DenseI32ArrayAttr>:$picked,
    OptionalAttr<ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>>:$columns);
  let results = (outs AnyTypeOf<[Llm_MatrixType, Llm_Vector]>:$result);
  let builders = [
    OpBuilder<(ins "mlir::Type":$type, "llvm::StringRef":$name), [{
      build($_builder, $_state, type, name, false, 0, 1, nullptr, nullptr,
            nullptr);
    }]>];
  let extraClassDeclaration = [{
    /// Rows of a matrix; elements of a vector.
    int64_t getRows();
    /// The checkpoint's row that is `row` of the result.
    int64_t getStoredRow(int64_t row, int64_t expert = 0);
    /// The rows that the checkpoint's tensor must have from `first_row` on.
    int64_t getRowsSpanned();
    /// Both are for matrices only.
    int64_t getFirstColumn() { return getColumns() ? getColumns()->front() : 0; }
    int64_t getStoredColumns();
  }];
  let assemblyFormat = "$name attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Llm_ConstantOp : Llm_Op<"constant",
    [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "A vector given in place";
  let description = [{
    ```mlir
    %half = llm.constant dense<0.5> : tensor<576xf32>
    ```
  }];
  let arguments = (ins Builtin_DenseIntOrFPElementsAttr:$value);
  let results = (outs RankedTensorOf<[F32, I32], [HasAnyRankOfPred<[1]>]>:$result);
  let assemblyFormat = "attr-dict $value";
}

def Llm_EmbedOp : Llm_Op<"embed", [Pure]> {
  let summary = "Looks up one row of a matrix for each token";
  let description = [{
    ```mlir
    %x = llm.embed %table[%tokens] : !table -> tensor<?x576xf32>
    ```
  }];
  let arguments = (ins Llm_MatrixType:$table, Llm_Indices:$indices);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $table `[` $indices `]` attr-dict `:` qualified(type($table)) `->`
    type($result)
  }];
  let hasVerifier = 1;
}

def Llm_LinearOp : Llm_Op<"linear", [Pure]> {
  let summary = "Multiplies each row by a matrix";
  let description = [{
    A bias is an `llm.add`. Within an `llm.mixture`, and only there, the matrix
    is a stack.

    ```mlir
    %y = llm.linear %x, %up : tensor<?x576xf32>, !up -> tensor<?x1536xf32>
    ```
  }];
  let arguments = (ins Llm_Rows:$input, Llm_MatrixType:$weight);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $input `,` $weight attr-dict `:` type($input) `,` qualified(type($weight))
    `->` type($result)
  }];
  let hasVerifier = 1;
}

def Llm_NormOp : Llm_Op<"norm", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Normalizes each run of `span` columns";
  let description = [{
    `rms` divides by the root of the mean square plus `epsilon`; `layer` takes
    the mean away first. The gain is an `llm.mul`.

    ```mlir
    %y = llm.norm rms %x span 576 epsilon 1.0e-5 : tensor<?x576xf32>
    ```
  }];
  let arguments = (ins Llm_NormKind:$kind, Llm_Rows:$input, Llm_Count:$span,
                       F32Attr:$epsilon);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $kind $input `span` $span `epsilon` $epsilon attr-dict `:` type($input)
  }];
  let hasVerifier = 1;
}

def Llm_RopeOp : Llm_Op<"rope", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Turns pairs of columns by an angle that grows with position";
  let description = [{
    With `n` frequencies, pair `i` of a head turns by `position *
    frequencies[i]`. It is columns `i` and `i + n` (`halves`) or `2i` and
    `2i + 1` (`adjacent`). Columns from `2n` on stay as they are.

    All tokens of a sequence that is longer than `long_after` take the
    `long_frequencies` instead. The ops of one model agree on that length.

    ```mlir
    %y = llm.rope halves %q head_size 4 frequencies [1.0, 0.01]
        : tensor<?x16xf32>
    %z = llm.rope halves %q head_size 4 frequencies [1.0, 0.01]
        beyond 4096 use [0.5, 0.001] : tensor<?x16xf32>
    ```
  }];
  let arguments = (ins Llm_Pairing:$pairing, Llm_Rows:$input,
                       Llm_Count:$head_size, DenseF32ArrayAttr:$frequencies,
                       OptionalAttr<Llm_Count>:$long_after,
                       OptionalAttr<DenseF32ArrayAttr>:$long_frequencies);
  let results = (outs Llm_Rows:$result);
  let builders = [
    OpBuilder<(ins "Pairing":$pairing, "mlir::Value":$input, "int64_t":$headSize,
                   "llvm::ArrayRef<float>":$frequencies), [{
      build($_builder, $_state, pairing, input, headSize, frequencies, nullptr,
            nullptr);
    }]>];
  let assemblyFormat = [{
    $pairing $input `head_size` $head_size `frequencies`
    custom<Floats>($frequencies)
    (`beyond` $long_after^ `use` custom<Floats>($long_frequencies))?
    attr-dict `:` type($input)
  }];
  let hasVerifier = 1;
}

def Llm_AttentionOp : Llm_Op<"attention", [Pure,
    AllTypesMatch<["query", "result"]>, AllTypesMatch<["key", "value"]>]> {
  let summary = "Causal attention over each token's own sequence";
  let description = [{
    A token attends to itself and to all earlier tokens of its sequence, from
    this step or from past ones. Adjacent query heads share a key head. Scores
    are multiplied by `scale`.

    With a `window`, a token sees only that many tokens, itself included. With a
    `cap`, a scaled score `s` becomes `cap * tanh(s / cap)`.

    `cache` is what the op rounds its keys and values to: `f16`, the default;
    `int8`; or `int4`, in which keys keep 8 bits for the sake of their outliers.

    ```mlir
    %y = llm.attention %q, %k, %v head_size 64 scale 0.125
        : tensor<?x576xf32>, tensor<?x192xf32>
    ```
  }];
  let arguments = (ins Llm_Rows:$query, Llm_Rows:$key, Llm_Rows:$value,
                       Llm_Count:$head_size, F32Attr:$scale,
                       OptionalAttr<Llm_Count>:$window,
                       OptionalAttr<F32Attr>:$cap,
                       DefaultValuedAttr<Llm_CacheFormat,
                                         "CacheFormat::F16">:$cache);
  let results = (outs Llm_Rows:$result);
  let builders = [
    OpBuilder<(ins "mlir::Value":$query, "mlir::Value":$key, "mlir::Value":$value,
                   "int64_t":$headSize, "llvm::APFloat":$scale), [{
      build($_builder, $_state, query, key, value, headSize, scale, nullptr,
            nullptr);
    }]>];
  let assemblyFormat = [{
    $query `,` $key `,` $value `head_size` $head_size `scale` $scale
    oilist(`window` $window | `cap` $cap | `cache` $cache) attr-dict
    `:` type($query) `,` type($key)
  }];
  let hasVerifier = 1;
}

def Llm_MixtureOp : Llm_Op<"mixture", [Pure]> {
  let summary = "Sends each row to a few experts, and adds their answers up";
  let description = [{
    `scores` has a column for each expert. A row goes to the `top` experts with
    the highest scores; of equals, the first wins. Their answers are weighted by
    the softmax of all the scores or, if `renormalized`, of the chosen ones.

    The body is one expert. It sees no rows but its argument, takes its weights
    from around it, and holds only linear, norm and elementwise ops.

    ```mlir
    %y = llm.mixture %x by %scores top 2 renormalized
        : tensor<?x576xf32>, tensor<?x8xf32> -> tensor<?x576xf32> {
    ^bb0(%row: tensor<?x576xf32>):
      %answer = llm.linear %row, %stack
          : tensor<?x576xf32>, !stack -> tensor<?x576xf32>
      llm.yield %answer : tensor<?x576xf32>
    }
    ```
  }];
  let arguments = (ins Llm_Rows:$input, Llm_Rows:$scores, Llm_Count:$top,
                       UnitAttr:$renormalized);
  let results = (outs Llm_Rows:$result);
  let regions = (region SizedRegion<1>:$body);
  let extraClassDeclaration = [{
    int64_t getExperts() { return getWidth(getScores()); }
  }];
  let assemblyFormat = [{
    $input `by` $scores `top` $top (`renormalized` $renormalized^)? attr-dict `:`
    type($input) `,` type($scores) `->` type($result) $body
  }];
  let hasRegionVerifier = 1;
}

def Llm_YieldOp : Llm_Op<"yield", [Pure, Terminator, HasParent<"MixtureOp">]> {
  let summary = "Names an expert's answer";
  let arguments = (ins Llm_Rows:$answer);
  let assemblyFormat = "$answer attr-dict `:` type($answer)";
}

class Llm_BinaryOp<string mnemonic>
    : Llm_Op<mnemonic, [Pure, AllTypesMatch<["lhs", "result"]>]> {
  let description = [{
    A vector on the right applies to every row, and a single column on the right
    to every column.

    ```mlir
    %y = llm.}] # mnemonic # [{ %x, %v : tensor<?x576xf32>, tensor<576xf32>
    ```
  }];
  let arguments = (ins Llm_Rows:$lhs, AnyTypeOf<[Llm_Rows, Llm_Vector]>:$rhs);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs)";
  let hasVerifier = 1;
}

def Llm_AddOp : Llm_BinaryOp<"add"> {
  let summary = "Adds element by element";
}

def Llm_MulOp : Llm_BinaryOp<"mul"> {
  let summary = "Multiplies element by element";
}

def Llm_ActivationOp : Llm_Op<"activation",
    [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Applies a function to each element";
  let description = [{
    ```mlir
    %y = llm.activation silu %x : tensor<?x1536xf32>
    ```
  }];
  let arguments = (ins Llm_Activation:$function, Llm_Rows:$input);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$function $input attr-dict `:` type($input)";
}
