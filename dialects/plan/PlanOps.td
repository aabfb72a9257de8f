// The ops of the plan dialect.

include "dialects/plan/PlanDialect.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Plan_Op<string mnemonic, list<Trait> traits = []>
    : Op<Plan_Dialect, mnemonic, traits>;

def Plan_KernelOp : Plan_Op<"kernel", [Symbol, IsolatedFromAbove]> {
  let summary = "A kernel to generate";
  let description = [{
    The body is one scheduled `kernel.fused`. Its arguments are all that it
    reads, and it returns all that it writes.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $body";
  let extraClassDeclaration = [{
    kernel::FusedOp getFused();
    /// Inputs, then results.
    size_t getNumBuffers();
  }];
  let hasRegionVerifier = 1;
}

def Plan_ReturnOp : Plan_Op<"return", [Pure, Terminator, HasParent<"KernelOp">]> {
  let summary = "Ends a kernel";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Plan_EntryOp : Plan_Op<"entry", [NoRegionArguments, NoTerminator]> {
  let summary = "What one device does in steps up to a size";
  let description = [{
    A limit of 0 is none. `slot` numbers the device.

    ```mlir
    plan.entry tokens 1 logit_rows 1 {
      %tokens = plan.parameter tokens
      %x = plan.buffer scratch size 2304 at 0
      plan.launch @rowwise_0[%tokens] rows %tokens (%table, %ids, %x)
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
}

def Plan_ParameterOp : Plan_Op<"parameter", [Pure]> {
  let summary = "A number that the runtime supplies";
  let arguments = (ins Plan_Parameter:$parameter);
  let results = (outs Index:$result);
  let assemblyFormat = "$parameter attr-dict";
}

def Plan_BufferOp : Plan_Op<"buffer", [MemoryEffects<[MemAlloc]>]> {
  let summary = "A stretch of one space";
  let description = [{
    `size` and `offset` count bytes: for each token of the step in `scratch` and
    `logits`, and within each page in `cache`. So one static plan serves steps of
    any size. A buffer of weights names its contents, and the `slot` whose entries
    use it.

    ```mlir
    %0 = plan.buffer weights size 2304 at 4096 holds %gain : tensor<576xf32>
    ```
  }];
  let arguments = (ins Plan_Space:$space, I64Attr:$size,
                       OptionalAttr<I64Attr>:$offset,
                       Optional<AnyType>:$contents,
                       DefaultValuedAttr<I64Attr, "0">:$slot);
  let results = (outs Plan_BufferType:$result);
  let assemblyFormat = [{
    $space `size` $size (`at` $offset^)? (`slot` $slot^)?
    (`holds` $contents^ `:` type($contents))? attr-dict
  }];
  let extraClassDeclaration = [{
    /// One past the last byte; the buffer must have been placed.
    uint64_t getEnd() { return *getOffset() + getSize(); }
  }];
  let hasVerifier = 1;
}

def Plan_LaunchOp : Plan_Op<"launch",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel once for each task";
  let description = [{
    The kernel is given `rows`, `tasks` and the buffers, in that order.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Index:$rows, Index:$tasks,
                       Variadic<Plan_BufferType>:$buffers);
  let assemblyFormat =
      "$kernel `[` $tasks `]` `rows` $rows ` ` `(` $buffers `)` attr-dict";
}

class Plan_TransferOp<string mnemonic>
    : Plan_Op<mnemonic, [HasParent<"EntryOp">]> {
  let description = [{
    ```mlir
    plan.}] # mnemonic # [{ %x as 7 rows tokens
    ```
  }];
  let arguments = (ins Plan_BufferType:$buffer, I64Attr:$message,
                       Plan_Parameter:$rows);
  let assemblyFormat = "$buffer `as` $message `rows` $rows attr-dict";
}

def Plan_SendOp : Plan_TransferOp<"send"> {
  let summary = "Copies a buffer out, for the devices that receive `message`";
}

def Plan_ReceiveOp : Plan_TransferOp<"receive"> {
  let summary = "Waits for `message`, and copies it into a buffer";
}
