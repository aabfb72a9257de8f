// The ops of the kernel dialect.

include "dialects/kernel/KernelDialect.td"
include "dialects/llm/LlmDialect.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// The first operand and the result stand for rows of one width.
def Kernel_KeepsColumns : PredOpTrait<"keeps the number of columns", CPred<[{
  ::llmc::kernel::getColumns($_op.getOperand(0)) ==
      ::llmc::kernel::getColumns($_op.getResult(0))
}]>>;

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_EntryOp : Kernel_Op<"entry", [NoRegionArguments, NoTerminator]> {
  let summary = "One device's graph, for steps up to a size";
  let description = [{
    A limit of 0 is none. Entries share the weights around them. `slot` numbers
    the device, and only one device's entries end in `llm.output`.

    ```mlir
    kernel.entry tokens 8 logit_rows 1 {
      ...
      llm.output %logits : tensor<?x32000xf32>
    }
    ```
  }];
  let arguments = (ins I64Attr:$max_tokens, I64Attr:$max_logit_rows,
                       DefaultValuedAttr<I64Attr, "0">:$slot);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `tokens` $max_tokens `logit_rows` $max_logit_rows (`slot` $slot^)?
    attr-dict-with-keyword $body
  }];
  let extraClassDeclaration = [{
    int64_t getMaxRows(Domain domain) {
      return domain == Domain::Tokens ? getMaxTokens() : getMaxLogitRows();
    }
  }];
}

def Kernel_FusedOp : Kernel_Op<"fused",
    [RecursiveMemoryEffects, NoRegionArguments]> {
  let summary = "One launch";
  let description = [{
    The body is a prologue, which every task computes for itself, and then the
    segments, which share the tasks. Only what it yields reaches memory. A kernel
    of experts has `fanout` rows for each of its domain's.

    ```mlir
    %hidden = kernel.fused over tokens {
      %normed = llm.norm rms %x span 576 epsilon 1.0e-5 : !rows
      %input = kernel.quantize %normed : !rows -> !blocks
      %0 = kernel.segment {
        %gate = kernel.product %input, %w1 : !blocks, !matrix -> !wide
        %up = kernel.product %input, %w3 : !blocks, !matrix -> !wide
        %1 = llm.mul %gate, %up : !wide, !wide
        kernel.yield %1 : !wide
      } : !wide
      kernel.yield %0 : !wide
    } : !wide
    ```
  }];
  let arguments = (ins Kernel_Domain:$domain,
                       OptionalAttr<Kernel_ScheduleAttr>:$schedule,
                       DefaultValuedAttr<I64Attr, "1">:$fanout);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `over` $domain (`times` $fanout^)? (`as` $schedule^)? attr-dict-with-keyword $body `:`
    type($results)
  }];
  let extraClassDeclaration = [{
    llvm::SmallVector<SegmentOp, 4> getSegments();
    /// The products of all segments, which share one input.
    llvm::SmallVector<ProductOp, 4> getProducts();
    /// The input of the products, of which there must be some.
    mlir::TypedValue<BlocksType> getInput();
    /// The routes by which the products choose experts, if they do.
    mlir::TypedValue<RoutesType> getRoutes();
    /// The experts of a kernel whose tiles each take all the rows of one; or 0.
    int64_t getExpertGroups();
    /// Whether this is the kernel of a `kernel.route` or a `kernel.group`.
    bool isRouting();
    /// Whether its segments are appends to quantized caches.
    bool isCacheStore();
    /// Null unless this is an attention kernel.
    AttendOp getAttend();
    bool hasPrologue();
  }];
  let hasRegionVerifier = 1;
}

def Kernel_SegmentOp : Kernel_Op<"segment",
    [RecursiveMemoryEffects, NoRegionArguments, HasParent<"FusedOp">]> {
  let summary = "Outputs of one width that are computed together";
  let description = [{
    A segment has one or two products, or one `kernel.attend`, or neither. Its
    other ops are their epilogue.
  }];
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "attr-dict-with-keyword $body `:` type($results)";
  let extraClassDeclaration = [{
    static constexpr size_t maxProducts = 2;
    llvm::SmallVector<ProductOp, 4> getProducts();
    mlir::OperandRange getYielded();
    int64_t getWidth();
  }];
  let hasRegionVerifier = 1;
}

def Kernel_YieldOp : Kernel_Op<"yield",
    [Pure, Terminator, ParentOneOf<["FusedOp", "SegmentOp"]>]> {
  let summary = "Names the results of a kernel or a segment";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
  let hasVerifier = 1;
}

def Kernel_StepOp : Kernel_Op<"step", [Pure]> {
  let summary = "An array that the runtime writes before each step";
  let description = [{
    `Space` in the artifact's schema says what each holds.

    ```mlir
    %slots = kernel.step slots
    ```
  }];
  let arguments = (ins Kernel_StepArray:$array);
  let results = (outs Llm_Indices:$result);
  let assemblyFormat = "$array attr-dict";
}

def Kernel_SendOp : Kernel_Op<"send", [HasParent<"EntryOp">]> {
  let summary = "Gives rows to the devices that receive `message`";
  let description = [{
    Sends and receives are the only ops with effects, and no pass reorders them:
    their order is what keeps devices from waiting for each other for ever.
    `Message` in the artifact's schema has the rule.

    ```mlir
    kernel.send %x as 7 : tensor<?x576xf32>
    ```
  }];
  let arguments = (ins Llm_Rows:$input, I64Attr:$message);
  let assemblyFormat = "$input `as` $message attr-dict `:` type($input)";
}

def Kernel_ReceiveOp : Kernel_Op<"receive", [HasParent<"EntryOp">]> {
  let summary = "The rows that another device sends as `message`";
  let description = [{
    ```mlir
    %x = kernel.receive 7 over tokens : tensor<?x576xf32>
    ```
  }];
  let arguments = (ins I64Attr:$message, Kernel_Domain:$domain);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$message `over` $domain attr-dict `:` type($result)";
}

def Kernel_ConcatOp : Kernel_Op<"concat", [Pure]> {
  let summary = "Puts the columns of its parts side by side";
  let arguments = (ins Variadic<Llm_Rows>:$parts);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$parts attr-dict `:` type($parts) `->` type($result)";
  let hasVerifier = 1;
}

def Kernel_SelectOp : Kernel_Op<"select",
    [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Keeps the rows that need logits";
  let arguments = (ins Llm_Rows:$input, Llm_Indices:$rows);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$input `[` $rows `]` attr-dict `:` type($input)";
}

def Kernel_PermuteOp : Kernel_Op<"permute",
    [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Takes column `c` from column `columns[c]`";
  let description = [{
    With `routes`, `columns` has a list for each expert in turn.
  }];
  let arguments = (ins Llm_Rows:$input, 1DTensorOf<[I32]>:$columns,
                       Optional<Kernel_RoutesType>:$routes);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $input `[` $columns `]` (`by` $routes^)? attr-dict `:` type($input) `,`
    type($columns) (`,` qualified(type($routes))^)?
  }];
}

def Kernel_RotateOp : Kernel_Op<"rotate",
    [Pure, SameVariadicOperandSize, AllTypesMatch<["input", "result"]>]> {
  let summary = "RoPE on adjacent columns";
  let description = [{
    With `angle = position * frequencies[c]`, column `c` becomes
    `input[c] * cos(angle) + input[c ^ 1] * sin(angle)`. So the first frequency
    of a pair is negative, and columns that stay have zero. A token whose
    variant is 1 takes the `long_frequencies`.
  }];
  let arguments = (ins Llm_Rows:$input, Llm_Indices:$positions,
                       Llm_Vector:$frequencies, Optional<Llm_Indices>:$variants,
                       Optional<Llm_Vector>:$long_frequencies);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $input `,` $positions `,` $frequencies
    (`or` $long_frequencies^ `by` $variants)? attr-dict `:` type($input) `,`
    type($frequencies) (`,` type($long_frequencies)^)?
  }];
}

def Kernel_QuantizeOp : Kernel_Op<"quantize", [Pure, Kernel_KeepsColumns]> {
  let summary = "Cuts activations into blocks";
  let description = [{
    An `i8` block's scale is its largest magnitude over 127, and codes round to
    the nearest, ties to even. The scale of an `f16` block keeps large
    activations in range.
  }];
  let arguments = (ins Llm_Rows:$input);
  let results = (outs Kernel_BlocksType:$result);
  let assemblyFormat =
      "$input attr-dict `:` type($input) `->` qualified(type($result))";
}

def Kernel_ProductOp : Kernel_Op<"product", [Pure]> {
  let summary = "Multiplies blocks of activations by a matrix";
  let description = [{
    With `routes`, the matrix is a stack, and each row meets its own expert. A
    `shared` input has one row for all the choices of a token.
  }];
  let arguments = (ins Kernel_BlocksType:$input, Llm_MatrixType:$weight,
                       Optional<Kernel_RoutesType>:$routes, UnitAttr:$shared);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    (`shared` $shared^)? $input `,` $weight (`by` $routes^)? attr-dict `:`
    qualified(type($input)) `,` qualified(type($weight))
    (`,` qualified(type($routes))^)? `->` type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_RouteOp : Kernel_Op<"route", [Pure, Kernel_KeepsColumns]> {
  let summary = "Chooses and weighs each token's experts, as `llm.mixture` says";
  let arguments = (ins Llm_Rows:$scores, UnitAttr:$renormalized);
  let results = (outs Kernel_RoutesType:$result);
  let assemblyFormat = [{
    $scores (`renormalized` $renormalized^)? attr-dict `:` type($scores) `->`
    qualified(type($result))
  }];
}

def Kernel_GroupOp : Kernel_Op<"group", [Pure, Kernel_KeepsColumns]> {
  let summary = "Sorts the choices by expert, and then by token";
  let arguments = (ins Kernel_RoutesType:$routes);
  let results = (outs Kernel_RoutesType:$result);
  let assemblyFormat = [{
    $routes attr-dict `:` qualified(type($routes)) `->` qualified(type($result))
  }];
}

class Kernel_RoutedOp<string mnemonic>
    : Kernel_Op<mnemonic, [Pure, AllTypesMatch<["input", "result"]>]> {
  let arguments = (ins Llm_Rows:$input, Kernel_RoutesType:$routes);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $input `by` $routes attr-dict `:` type($input) `,` qualified(type($routes))
  }];
}

def Kernel_DispatchOp : Kernel_RoutedOp<"dispatch"> {
  let summary = "Gives each choice the row of its token";
}

def Kernel_CombineOp : Kernel_RoutedOp<"combine"> {
  let summary = "Gives each token the weighted sum of the rows of its choices";
}

def Kernel_AppendOp : Kernel_Op<"append", [Pure, Kernel_KeepsColumns]> {
  let summary = "The cache with this step's rows in their slots";
  let description = [{
    The cache lies `offset` bytes into each page. A quantized one needs whole
    heads, so its append is a segment by itself.
  }];
  let arguments = (ins Llm_Rows:$input, Llm_Indices:$slots, I64Attr:$offset);
  let results = (outs Kernel_CacheType:$result);
  let assemblyFormat = [{
    $input `[` $slots `]` `at` $offset attr-dict `:` type($input) `->`
    qualified(type($result))
  }];
}

def Kernel_AttendOp : Kernel_Op<"attend", [Pure, Kernel_KeepsColumns]> {
  let summary = "Causal attention over a paged cache";
  let description = [{
    Prefill yields rows. Decode has too few tokens to fill a device, so it also
    cuts each sequence into splits, and yields partials for `kernel.merge`.
  }];
  let arguments = (ins Llm_Rows:$query, Kernel_CacheType:$keys,
                       Kernel_CacheType:$values, Llm_Indices:$positions,
                       Llm_Indices:$page_lists, Llm_Indices:$page_table,
                       Llm_Indices:$query_tiles, F32Attr:$scale,
                       OptionalAttr<I64Attr>:$window, OptionalAttr<F32Attr>:$cap);
  let results = (outs AnyTypeOf<[Llm_Rows, Kernel_PartialsType]>:$result);
  let assemblyFormat = [{
    $query `,` $keys `,` $values `[` $positions `,` $page_lists `,` $page_table
    `,` $query_tiles `]` `scale` $scale oilist(`window` $window | `cap` $cap)
    attr-dict `:` type($query) `,`
    qualified(type($keys)) `,` qualified(type($values)) `->` type($result)
  }];
  let extraClassDeclaration = [{
    int64_t getHeadSize() { return getKeys().getType().getHeadSize(); }
    int64_t getHeads() { return llm::getWidth(getQuery()) / getHeadSize(); }
    /// Query heads for each key head.
    int64_t getGroup() { return getHeads() / getKeys().getType().getHeads(); }
    /// Null for prefill.
    PartialsType getPartials() { return llvm::dyn_cast<PartialsType>(getType()); }
  }];
}

def Kernel_MergeOp : Kernel_Op<"merge", [Pure, Kernel_KeepsColumns]> {
  let summary = "Joins the splits of attention";
  let arguments = (ins Kernel_PartialsType:$partials, Llm_Indices:$positions,
                       OptionalAttr<I64Attr>:$window);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $partials `[` $positions `]` (`window` $window^)? attr-dict `:`
    qualified(type($partials)) `->` type($result)
  }];
}
