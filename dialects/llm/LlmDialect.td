// The llm dialect: its attributes and types.

#ifndef LLMC_LLM_DIALECT_TD
#define LLMC_LLM_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Llm_Dialect : Dialect {
  let name = "llm";
  let cppNamespace = "::llmc::llm";
  let summary = "A language model as a graph on tensors";
  let description = [{
    A value is `tensor<?xNxf32>`: one row for each token of a step. Every op but
    `llm.attention` works on each row alone.

    The dialect leaves out batch and head dimensions, reshapes and the cache.
    A step is a flat list of tokens, heads lie side by side in a row, and each
    attention op owns what it remembers. So a graph says what the model computes
    and nothing of how, and no pass has to see through a view.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class Llm_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::llmc::llm";
}

def Llm_InputKind : Llm_Enum<"InputKind", "an array that a step is given", [
  I32EnumAttrCase<"Tokens", 0, "tokens">,
  I32EnumAttrCase<"Positions", 1, "positions">]>;

def Llm_NormKind : Llm_Enum<"NormKind", "a normalization", [
  I32EnumAttrCase<"Rms", 0, "rms">,
  I32EnumAttrCase<"Layer", 1, "layer">]>;

def Llm_Pairing : Llm_Enum<"Pairing", "which columns turn together", [
  I32EnumAttrCase<"Halves", 0, "halves">,
  I32EnumAttrCase<"Adjacent", 1, "adjacent">]>;

def Llm_Activation : Llm_Enum<"Activation", "a function of one element", [
  I32EnumAttrCase<"Silu", 0, "silu">,
  I32EnumAttrCase<"Gelu", 1, "gelu">,
  I32EnumAttrCase<"GeluTanh", 2, "gelu_tanh">,
  I32EnumAttrCase<"Relu", 3, "relu">,
  I32EnumAttrCase<"Sigmoid", 4, "sigmoid">,
  I32EnumAttrCase<"Tanh", 5, "tanh">]>;

def Llm_CacheFormat : Llm_Enum<"CacheFormat", "how keys and values are kept", [
  I32EnumAttrCase<"F16", 0, "f16">,
  I32EnumAttrCase<"Int8", 1, "int8">,
  I32EnumAttrCase<"Int4", 2, "int4">]>;

def Llm_FactorAttr : AttrDef<Llm_Dialect, "Factor"> {
  let mnemonic = "factor";
  let summary = "One number for each block of a matrix";
  let description = [{
    The numbers are stored as `type`, and a block is `rows` by `columns`. Blocks
    may hang over the matrix's edges, so a factor of whole rows has `columns`
    rounded up to a multiple of 16.

    ```mlir
    #llm.factor<f16 per [1, 32]>
    ```
  }];
  let parameters = (ins "mlir::Type":$type, "int64_t":$rows,
                        "int64_t":$columns);
  let assemblyFormat = "`<` $type `per` ` ` `[` $rows `,` $columns `]` `>`";
  let genVerifyDecl = 1;
}

def Llm_QuantAttr : AttrDef<Llm_Dialect, "Quant"> {
  let mnemonic = "quant";
  let summary = "How the elements of a matrix are stored";
  let description = [{
    An element's value is

        product(scales) * (decode(code) - zero) + product(offsets)

    where a missing part drops out. A code is `siN` or `uiN` of up to 8 bits,
    `f8E4M3FN`, `f16`, `bf16` or `f32`. With a `codebook`, an unsigned code
    indexes it. With a `permutation`, stored column `k` meets input
    `permutation[k]`, and blocks count stored columns.

    ```mlir
    #llm.quant<bf16>
    #llm.quant<si4, scales [<f16 per [1, 32]>]>                        // Q4_0
    #llm.quant<ui4, scales [<f16 per [1, 256]>, <ui6 per [1, 32]>],
                    offsets [<f16 per [1, 256]>, <ui6 per [1, 32]>]>   // Q4_K
    #llm.quant<f8E4M3FN, scales [<f32 per [128, 128]>]>                // FP8
    ```
  }];
  let parameters = (ins
    "mlir::Type":$code,
    ArrayRefParameter<"FactorAttr">:$scales,
    "FactorAttr":$zero,
    ArrayRefParameter<"FactorAttr">:$offsets,
    ArrayRefParameter<"int32_t">:$codebook,
    ArrayRefParameter<"int32_t">:$permutation);
  let builders = [
    AttrBuilderWithInferredContext<(ins
        "mlir::Type":$code, CArg<"llvm::ArrayRef<FactorAttr>", "{}">:$scales), [{
      return $_get(code.getContext(), code, scales, FactorAttr(),
                   llvm::ArrayRef<FactorAttr>(), llvm::ArrayRef<int32_t>(),
                   llvm::ArrayRef<int32_t>());
    }]>];
  let extraClassDeclaration = [{
    /// The scales, the zero and the offsets, in that order.
    llvm::SmallVector<FactorAttr> getFactors() const;
    QuantAttr withPermutation(llvm::ArrayRef<int32_t> permutation) const;
    bool hasIntegerCodes() const { return getCode().isInteger(); }
    /// Whether the codes are the values themselves.
    bool isPlain() const { return !hasIntegerCodes() && getScales().empty(); }
  }];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Llm_MatrixType : TypeDef<Llm_Dialect, "Matrix"> {
  let mnemonic = "matrix";
  let summary = "Weights: a row for each output, a column for each input";
  let description = [{
    A *stack* has a matrix for each of its `experts`, which is otherwise 0. Its
    permutation, if any, lists one for each expert in turn. The `layout` is
    absent until a target has chosen one.

    ```mlir
    !llm.matrix<1536 x 576, #llm.quant<bf16>>
    !llm.matrix<8 of 14336 x 4096, #llm.quant<bf16>>
    ```
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns,
                        "QuantAttr":$format,
                        "int64_t":$experts,
                        OptionalParameter<"mlir::Attribute">:$layout);
  let builders = [
    TypeBuilderWithInferredContext<(ins "int64_t":$rows, "int64_t":$columns,
                                        "QuantAttr":$format,
                                        CArg<"int64_t", "0">:$experts), [{
      return $_get(format.getContext(), rows, columns, format, experts,
                   mlir::Attribute());
    }]>];
  let extraClassDeclaration = [{
    /// 1, unless this is a stack.
    int64_t getMatrices() const { return std::max<int64_t>(getExperts(), 1); }
    MatrixType withFormat(QuantAttr format) const;
    MatrixType withLayout(mlir::Attribute layout) const;
  }];
  let assemblyFormat = [{
    `<` custom<Extents>($experts, $rows) `x` $columns `,` qualified($format)
    (`,` $layout^)? `>`
  }];
  let genVerifyDecl = 1;
}

def Llm_Rows : Type<CPred<"::llmc::llm::isRows($_self)">, "tensor<?xNxf32>",
                    "::mlir::RankedTensorType">;
def Llm_Vector : Type<CPred<"::llmc::llm::isVector($_self)">, "tensor<Nxf32>",
                      "::mlir::RankedTensorType">;
def Llm_Indices
    : Type<CPred<"$_self == ::llmc::llm::getIndicesType($_self.getContext())">,
           "tensor<?xi32>", "::mlir::RankedTensorType">,
      BuildableType<"::llmc::llm::getIndicesType($_builder.getContext())">;

#endif // LLMC_LLM_DIALECT_TD
