// RUN: llmc-opt %s --set-cache-format | FileCheck %s --check-prefix=KEPT
// RUN: llmc-opt %s --set-cache-format --kv=int8 | FileCheck %s --check-prefix=INT8
// RUN: llmc-opt %s --set-cache-format --kv=f16 | FileCheck %s --check-prefix=F16

// KEPT: llm.attention {{.*}} window 4 :
// KEPT: llm.attention {{.*}} cache int4 :
// INT8-COUNT-2: llm.attention {{.*}} cache int8 :
// F16: llm.attention
// F16-NOT: cache
!rows = tensor<?x16xf32>
llm.model "layers" context 8 {
  %x = builtin.unrealized_conversion_cast to !rows
  %0 = llm.attention %x, %x, %x head_size 8 scale 1.0 window 4 : !rows, !rows
  %1 = llm.attention %0, %0, %0 head_size 8 scale 1.0 cache int4 : !rows, !rows
  llm.output %1 : !rows
}
