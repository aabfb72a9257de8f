// RUN: llmc-opt %s --select-rows | FileCheck %s

!rows = tensor<?x16xf32>
!matrix = !llm.matrix<16 x 16, #llm.quant<f32>>

// CHECK: %[[ROWS:.*]] = kernel.step logit_rows
// CHECK: %[[X:.*]] = llm.embed
// CHECK-NEXT: %[[Q:.*]] = llm.linear %[[X]]
// CHECK-NEXT: %[[A:.*]] = llm.attention %[[Q]], %[[X]], %[[X]]
// CHECK-NEXT: %[[SA:.*]] = kernel.select %[[A]][%[[ROWS]]]
// CHECK-NEXT: %[[O:.*]] = llm.linear %[[SA]]
// CHECK-NEXT: %[[SX:.*]] = kernel.select %[[X]][%[[ROWS]]]
// CHECK-NEXT: %[[SUM:.*]] = llm.add %[[SX]], %[[O]]
// CHECK-NEXT: llm.output %[[SUM]]
llm.model "m" context 8 {
  %w = llm.weight "w" : !matrix
  %tokens = llm.input tokens
  %x = llm.embed %w[%tokens] : !matrix -> !rows
  %q = llm.linear %x, %w : !rows, !matrix -> !rows
  %0 = llm.attention %q, %x, %x head_size 8 scale 1.0 : !rows, !rows
  %1 = llm.linear %0, %w : !rows, !matrix -> !rows
  %2 = llm.add %x, %1 : !rows, !rows
  llm.output %2 : !rows
}
