// The plan dialect: its enums and its type.

#ifndef LLMC_PLAN_DIALECT_TD
#define LLMC_PLAN_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::llmc::plan";
  let summary = "Buffers, launches and transfers: what the runtime executes";
  let description = [{
    The ops match the artifact's schema one to one. Numbers that are known only
    at a step are `arith` ops on `plan.parameter`.

    There is no control flow and no allocation. An entry is a straight list of
    launches and transfers, and every buffer has a fixed place. So the runtime
    needs no virtual machine, and can replay the launches as graphs.
  }];
  let dependentDialects = ["::llmc::kernel::KernelDialect",
                           "::mlir::arith::ArithDialect"];
  let useDefaultTypePrinterParser = 1;
}

class Plan_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::llmc::plan";
}

// The numbers of both enums are the schema's.
def Plan_Parameter : Plan_Enum<"Parameter", "a number known at a step", [
  I32EnumAttrCase<"Tokens", 0, "tokens">,
  I32EnumAttrCase<"LogitRows", 1, "logit_rows">,
  I32EnumAttrCase<"QueryTiles", 2, "query_tiles">,
  I32EnumAttrCase<"Processors", 3, "processors">]>;

def Plan_Space : Plan_Enum<"Space", "a region of a device's memory", [
  I32EnumAttrCase<"Weights", 1, "weights">,
  I32EnumAttrCase<"Scratch", 2, "scratch">,
  I32EnumAttrCase<"Cache", 3, "cache">,
  I32EnumAttrCase<"Logits", 4, "logits">,
  I32EnumAttrCase<"Tokens", 5, "tokens">,
  I32EnumAttrCase<"Positions", 6, "positions">,
  I32EnumAttrCase<"Slots", 7, "slots">,
  I32EnumAttrCase<"PageLists", 8, "page_lists">,
  I32EnumAttrCase<"PageTable", 9, "page_table">,
  I32EnumAttrCase<"QueryTiles", 10, "query_tiles">,
  I32EnumAttrCase<"LogitRows", 11, "logit_rows">,
  I32EnumAttrCase<"WindowCache", 12, "window_cache">,
  I32EnumAttrCase<"WindowSlots", 13, "window_slots">,
  I32EnumAttrCase<"WindowPageTable", 14, "window_page_table">,
  I32EnumAttrCase<"RopeVariants", 15, "rope_variants">]>;

def Plan_BufferType : TypeDef<Plan_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "An address on the device";
}

#endif // LLMC_PLAN_DIALECT_TD
