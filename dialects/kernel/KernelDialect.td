// The kernel dialect: its attributes and types.

#ifndef LLMC_KERNEL_DIALECT_TD
#define LLMC_KERNEL_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::llmc::kernel";
  let summary = "The graph cut into kernels, for one target";
  let description = [{
    The dialect adds what the `llm` dialect hides: the cache, quantized
    activations, the rows that need logits, and the boundaries of kernels.

    It keeps value semantics. A write to the cache and a quantization are ops
    whose results have types of their own, and a type says how a value is stored.
    So fusion only moves ops, and needs no alias analysis. There are no loops
    and no indices: a schedule names a few numbers, and a generator does the rest.
  }];
  let dependentDialects = ["::llmc::llm::LlmDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class Kernel_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::llmc::kernel";
}

def Kernel_StepArray : Kernel_Enum<"StepArray", "an array of the step", [
  I32EnumAttrCase<"Tokens", 0, "tokens">,
  I32EnumAttrCase<"Positions", 1, "positions">,
  I32EnumAttrCase<"Slots", 2, "slots">,
  I32EnumAttrCase<"PageLists", 3, "page_lists">,
  I32EnumAttrCase<"PageTable", 4, "page_table">,
  I32EnumAttrCase<"QueryTiles", 5, "query_tiles">,
  I32EnumAttrCase<"LogitRows", 6, "logit_rows">,
  I32EnumAttrCase<"WindowSlots", 7, "window_slots">,
  I32EnumAttrCase<"WindowPageTable", 8, "window_page_table">,
  I32EnumAttrCase<"RopeVariants", 9, "rope_variants">]>;

def Kernel_Domain : Kernel_Enum<"Domain", "what a kernel's rows stand for", [
  I32EnumAttrCase<"Tokens", 0, "tokens">,
  I32EnumAttrCase<"LogitRows", 1, "logit_rows">]>;

def Kernel_CacheRole : Kernel_Enum<"CacheRole", "a half of a cache", [
  I32EnumAttrCase<"Keys", 0, "keys">,
  I32EnumAttrCase<"Values", 1, "values">]>;

def Kernel_Family : Kernel_Enum<"Family", "a family of kernels", [
  I32EnumAttrCase<"Rowwise", 0, "rowwise">,
  I32EnumAttrCase<"MatVec", 1, "matvec">,
  I32EnumAttrCase<"MatMul", 2, "matmul">,
  I32EnumAttrCase<"DecodeAttention", 3, "decode_attention">,
  I32EnumAttrCase<"PrefillAttention", 4, "prefill_attention">,
  I32EnumAttrCase<"Routing", 5, "routing">,
  I32EnumAttrCase<"CacheStore", 6, "cache_store">]>;

def Kernel_LayoutAttr : AttrDef<Kernel_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "How a matrix is packed";
  let description = [{
    Eight rows take turns, each giving `unit` bytes of its codes at a time: what
    one lane loads. These tiles are dealt out to `streams` stretches of memory.
    `WeightLayout` has the whole of it.
  }];
  let parameters = (ins "int64_t":$unit, "int64_t":$streams);
  let assemblyFormat = "`<` `unit` $unit `,` `streams` $streams `>`";
}

def Kernel_ScheduleAttr : AttrDef<Kernel_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How a kernel's work is cut into tasks";
  let description = [{
    A tile is `tokens` rows by `columns` output columns, and `tiles` of them
    cover the width. There is a task for each tile, unless `resident` limits the
    tasks to so many for each processor; a task then takes several tiles.

    On a GPU a task is a block of `waves` waves. Its main loop takes `depth`
    blocks of 32 inputs a step, and a matmul buffers `stages` steps.

    ```mlir
    #kernel.schedule<matvec, tokens = 1, columns = 16, tiles = 256, waves = 8>
    ```
  }];
  let parameters = (ins
    EnumParameter<Kernel_Family>:$family,
    "int64_t":$tokens, "int64_t":$columns, "int64_t":$tiles,
    DefaultValuedParameter<"int64_t", "0">:$resident,
    DefaultValuedParameter<"int64_t", "0">:$waves,
    DefaultValuedParameter<"int64_t", "0">:$depth,
    DefaultValuedParameter<"int64_t", "0">:$stages);
  let assemblyFormat = [{
    `<` $family `,`
    struct($tokens, $columns, $tiles, $resident, $waves, $depth, $stages) `>`
  }];
  let genVerifyDecl = 1;
}

def Kernel_BlocksType : TypeDef<Kernel_Dialect, "Blocks"> {
  let mnemonic = "blocks";
  let summary = "Activations in blocks of 32, ready to meet a matrix";
  let description = [{
    Codes are `i8` or `f16` with an f32 scale for each block, or plain `f32`.
    The last block is filled up with zeros.

    ```mlir
    !kernel.blocks<4096 x i8>
    ```
  }];
  let parameters = (ins "int64_t":$width, "mlir::Type":$code);
  let assemblyFormat = "`<` $width `x` $code `>`";
  let genVerifyDecl = 1;
}

def Kernel_CacheType : TypeDef<Kernel_Dialect, "Cache"> {
  let mnemonic = "cache";
  let summary = "One layer's keys or values, in pages of 32 tokens";
  let description = [{
    `unit` elements along the axis that attention sums over lie together, and
    pages are `stride` bytes apart. A cache with a `window` lies in the pool
    that keeps only so many tokens of a sequence.

    Elements are f16, or signed integers of 8 bits with an f16 scale for each
    token of each head. Values may also have 4 bits. Integer keys are stored
    after an orthogonal map that spreads their outliers, and `kernel.attend`
    puts its queries through the same.

    ```mlir
    !kernel.cache<keys, 8 x 128, unit 8, stride 4198400>
    !kernel.cache<values, 8 x 128 in 4 bits, unit 8, stride 1609728>
    ```
  }];
  let parameters = (ins EnumParameter<Kernel_CacheRole>:$role, "int64_t":$heads,
                        "int64_t":$headSize, "int64_t":$unit, "int64_t":$stride,
                        DefaultValuedParameter<"int64_t", "0">:$window,
                        DefaultValuedParameter<"int64_t", "16">:$bits);
  let extraClassDeclaration = [{
    bool isQuantized() const { return getBits() < 16; }
  }];
  let assemblyFormat = [{
    `<` $role `,` $heads `x` $headSize (`in` $bits^ `bits`)? `,`
    `unit` $unit `,` `stride` $stride (`,` `window` $window^)? `>`
  }];
  let genVerifyDecl = 1;
}

def Kernel_PartialsType : TypeDef<Kernel_Dialect, "Partials"> {
  let mnemonic = "partials";
  let summary = "Attention over each of several stretches of the cache";
  let description = [{
    ```mlir
    !kernel.partials<32 x 128, splits 32>
    ```
  }];
  let parameters = (ins "int64_t":$heads, "int64_t":$headSize,
                        "int64_t":$splits);
  let assemblyFormat = "`<` $heads `x` $headSize `,` `splits` $splits `>`";
}

def Kernel_RoutesType : TypeDef<Kernel_Dialect, "Routes"> {
  let mnemonic = "routes";
  let summary = "The experts that each token has chosen";
  let description = [{
    Each choice has a row in the experts' kernels. The rows follow the order of
    the tokens or, if `grouped`, of the experts.

    ```mlir
    !kernel.routes<2 of 8>
    !kernel.routes<2 of 8, grouped>
    ```
  }];
  let parameters = (ins "int64_t":$top, "int64_t":$experts, "bool":$grouped);
  let assemblyFormat = "`<` $top `of` $experts `` custom<Grouped>($grouped) `>`";
}

#endif // LLMC_KERNEL_DIALECT_TD
