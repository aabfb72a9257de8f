// RUN: llmc-opt %s --specialize --target=sm_86 | FileCheck %s

// CHECK: %[[W:.*]] = llm.weight
// CHECK-NOT: llm.weight
// CHECK: kernel.entry tokens 1 logit_rows 1
// CHECK:   llm.embed %[[W]]
// CHECK: kernel.entry tokens 16 logit_rows 1 {
// CHECK: kernel.entry tokens 16 logit_rows 16
// CHECK: kernel.entry tokens 128 logit_rows 1 {
// CHECK: kernel.entry tokens 128 logit_rows 16
// CHECK: kernel.entry tokens 128 logit_rows 128
// CHECK: kernel.entry tokens 0 logit_rows 1 {
// CHECK: kernel.entry tokens 0 logit_rows 16
// CHECK: kernel.entry tokens 0 logit_rows 128
// CHECK: kernel.entry tokens 0 logit_rows 0
// CHECK:   llm.embed %[[W]]
!matrix = !llm.matrix<16 x 16, #llm.quant<f32>>
%w = llm.weight "w" : !matrix
kernel.entry tokens 0 logit_rows 0 {
  %tokens = llm.input tokens
  %x = llm.embed %w[%tokens] : !matrix -> tensor<?x16xf32>
  llm.output %x : tensor<?x16xf32>
}
