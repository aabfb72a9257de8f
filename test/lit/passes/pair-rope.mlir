// RUN: llmc-opt %s --pair-rope | FileCheck %s

!rows = tensor<?x16xf32>
!matrix = !llm.matrix<16 x 16, #llm.quant<f32>>

// The order passes through a bias and a norm of each head. The values share the
// keys' matrix, and keep its order.
// CHECK-LABEL: llm.model "paired"
// CHECK-DAG: llm.weight "q" {paired = array<i64: 8, 4>}
// CHECK-DAG: llm.weight "bias" {paired = array<i64: 8, 4>}
// CHECK-DAG: %[[K:.*]] = llm.weight "k" {paired = array<i64: 8, 4>}
// CHECK-DAG: %[[V:.*]] = llm.weight "k" :
// CHECK: llm.rope adjacent
// CHECK: llm.linear %{{.*}}, %[[K]]
// CHECK: llm.rope adjacent
// CHECK: llm.linear %{{.*}}, %[[V]]
llm.model "paired" context 8 {
  %x = builtin.unrealized_conversion_cast to !rows
  %wq = llm.weight "q" : !matrix
  %wk = llm.weight "k" : !matrix
  %bias = llm.weight "bias" : tensor<16xf32>
  %0 = llm.linear %x, %wq : !rows, !matrix -> !rows
  %1 = llm.add %0, %bias : !rows, tensor<16xf32>
  %2 = llm.norm rms %1 span 8 epsilon 0.0 : !rows
  %q = llm.rope halves %2 head_size 8 frequencies [1.0, 0.1] : !rows
  %3 = llm.linear %x, %wk : !rows, !matrix -> !rows
  %k = llm.rope halves %3 head_size 8 frequencies [1.0, 0.1] : !rows
  %v = llm.linear %x, %wk : !rows, !matrix -> !rows
  %4 = llm.attention %q, %k, %v head_size 8 scale 1.0 : !rows, !rows
  llm.output %4 : !rows
}

// The keys are also the values before their rotation, so neither side may move.
// CHECK-LABEL: llm.model "shared"
// CHECK-NOT: paired
// CHECK-COUNT-2: llm.rope halves
llm.model "shared" context 8 {
  %x = builtin.unrealized_conversion_cast to !rows
  %wq = llm.weight "q" : !matrix
  %wk = llm.weight "k" : !matrix
  %0 = llm.linear %x, %wq : !rows, !matrix -> !rows
  %q = llm.rope halves %0 head_size 8 frequencies [1.0, 0.1] : !rows
  %v = llm.linear %x, %wk : !rows, !matrix -> !rows
  %k = llm.rope halves %v head_size 8 frequencies [1.0, 0.1] : !rows
  %1 = llm.attention %q, %k, %v head_size 8 scale 1.0 : !rows, !rows
  llm.output %1 : !rows
}

// A norm over half a head would mix other columns.
// CHECK-LABEL: llm.model "narrow norm"
// CHECK-NOT: paired
// CHECK: llm.rope halves
llm.model "narrow norm" context 8 {
  %x = builtin.unrealized_conversion_cast to !rows
  %w = llm.weight "w" : !matrix
  %0 = llm.linear %x, %w : !rows, !matrix -> !rows
  %1 = llm.norm rms %0 span 4 epsilon 0.0 : !rows
  %q = llm.rope halves %1 head_size 8 frequencies [1.0, 0.1] : !rows
  %2 = llm.linear %x, %w : !rows, !matrix -> !rows
  %k = llm.rope halves %2 head_size 8 frequencies [1.0, 0.1] : !rows
  %3 = llm.attention %q, %k, %x head_size 8 scale 1.0 : !rows, !rows
  llm.output %3 : !rows
}
