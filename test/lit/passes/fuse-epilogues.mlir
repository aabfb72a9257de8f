// RUN: llmc-opt %s --fuse-epilogues | FileCheck %s

!rows = tensor<?x64xf32>
!blocks = !kernel.blocks<64 x f32>
!matrix = !llm.matrix<64 x 64, #llm.quant<f32>>
%w = llm.weight "w" : !matrix

// A feed-forward layer. Gate and up become one segment; the norm cannot follow a
// product, and starts a kernel.
// CHECK-LABEL: kernel.entry tokens 1
// CHECK: %[[FIRST:.*]]:2 = kernel.fused over tokens
// CHECK-NEXT: kernel.segment
// CHECK-NEXT: llm.embed
// CHECK-NEXT: llm.norm
// CHECK-NEXT: kernel.quantize
// CHECK: kernel.fused
// CHECK-NEXT: kernel.segment
// CHECK-NEXT: kernel.product %[[FIRST]]#1
// CHECK-NEXT: llm.activation
// CHECK-NEXT: kernel.product %[[FIRST]]#1
// CHECK-NEXT: llm.mul
// CHECK-NEXT: %[[HIDDEN:.*]] = kernel.quantize
// CHECK-NEXT: kernel.yield %[[HIDDEN]] :
// CHECK: kernel.fused
// CHECK-NEXT: kernel.segment
// CHECK-NEXT: kernel.product
// CHECK-NEXT: llm.add %[[FIRST]]#0
// CHECK: kernel.fused
// CHECK-NEXT: kernel.segment
// CHECK-NEXT: llm.norm
// CHECK: kernel.fused over logit_rows
// CHECK-NEXT: kernel.segment
// CHECK-NEXT: kernel.select
kernel.entry tokens 1 logit_rows 1 {
  %tokens = kernel.step tokens
  %selected = kernel.step logit_rows
  %x = llm.embed %w[%tokens] : !matrix -> !rows
  %0 = llm.norm rms %x span 64 epsilon 0.0 : !rows
  %1 = kernel.quantize %0 : !rows -> !blocks
  %gate = kernel.product %1, %w : !blocks, !matrix -> !rows
  %up = kernel.product %1, %w : !blocks, !matrix -> !rows
  %2 = llm.activation silu %gate : !rows
  %3 = llm.mul %2, %up : !rows, !rows
  %4 = kernel.quantize %3 : !rows -> !blocks
  %5 = kernel.product %4, %w : !blocks, !matrix -> !rows
  %6 = llm.add %x, %5 : !rows, !rows
  %7 = llm.norm rms %6 span 64 epsilon 0.0 : !rows
  %8 = kernel.select %7[%selected] : !rows
  llm.output %8 : !rows
}

// Three products of one input share a kernel, but only two can share a segment.
// CHECK-LABEL: kernel.entry tokens 2
// CHECK: kernel.quantize
// CHECK: %[[SUMS:.*]]:2 = kernel.fused
// CHECK-NEXT: kernel.segment
// CHECK-NEXT: kernel.product
// CHECK-NEXT: kernel.product
// CHECK-NEXT: llm.add
// CHECK: kernel.segment
// CHECK-NEXT: kernel.product
// CHECK: kernel.fused
// CHECK-NEXT: kernel.segment
// CHECK-NEXT: llm.add %[[SUMS]]#0, %[[SUMS]]#1
kernel.entry tokens 2 logit_rows 1 {
  %tokens = kernel.step tokens
  %x = llm.embed %w[%tokens] : !matrix -> !rows
  %0 = kernel.quantize %x : !rows -> !blocks
  %a = kernel.product %0, %w : !blocks, !matrix -> !rows
  %b = kernel.product %0, %w : !blocks, !matrix -> !rows
  %c = kernel.product %0, %w : !blocks, !matrix -> !rows
  %1 = llm.add %a, %b : !rows, !rows
  %2 = llm.add %1, %c : !rows, !rows
  llm.output %2 : !rows
}

// Norms of two spans part, and so does a block that would cross heads.
// CHECK-LABEL: kernel.entry tokens 3
// CHECK: llm.norm rms %{{.*}} span 64
// CHECK: kernel.fused
// CHECK: llm.norm rms %{{.*}} span 8
// CHECK: kernel.fused
// CHECK: kernel.quantize
kernel.entry tokens 3 logit_rows 1 {
  %tokens = kernel.step tokens
  %x = llm.embed %w[%tokens] : !matrix -> !rows
  %0 = llm.norm rms %x span 64 epsilon 0.0 : !rows
  %1 = llm.norm rms %0 span 8 epsilon 0.0 : !rows
  %2 = kernel.quantize %1 : !rows -> !blocks
  %3 = kernel.product %2, %w : !blocks, !matrix -> !rows
  llm.output %3 : !rows
}

// The norms of two products' heads share a kernel.
// CHECK-LABEL: kernel.entry tokens 5
// CHECK: llm.norm
// CHECK-NOT: kernel.fused
// CHECK: kernel.segment
// CHECK-NEXT: llm.norm
!keys = !llm.matrix<32 x 64, #llm.quant<f32>>
%keys = llm.weight "keys" : !keys
kernel.entry tokens 5 logit_rows 1 {
  %tokens = kernel.step tokens
  %x = llm.embed %w[%tokens] : !matrix -> !rows
  %0 = kernel.quantize %x : !rows -> !blocks
  %1 = kernel.product %0, %w : !blocks, !matrix -> !rows
  %2 = kernel.product %0, %keys : !blocks, !keys -> tensor<?x32xf32>
  %q = llm.norm rms %1 span 32 epsilon 0.0 : !rows
  %k = llm.norm rms %2 span 32 epsilon 0.0 : tensor<?x32xf32>
  %3 = llm.attention %q, %k, %k head_size 32 scale 1.0 : !rows, tensor<?x32xf32>
  llm.output %3 : !rows
}

// Transfers keep their order, and what follows one starts a kernel.
// CHECK-LABEL: slot 1 {
// CHECK-NEXT: %[[X:.*]] = kernel.receive 0
// CHECK-NEXT: %[[Y:.*]]:2 = kernel.fused over logit_rows
// CHECK-NEXT: kernel.segment
// CHECK-NEXT: llm.activation relu %[[X]]
// CHECK-NEXT: llm.activation silu
// CHECK: kernel.send %[[Y]]#0 as 1
// CHECK-NEXT: kernel.send %[[Y]]#1 as 2
kernel.entry tokens 0 logit_rows 0 slot 1 {
  %x = kernel.receive 0 over logit_rows : !rows
  %0 = llm.activation relu %x : !rows
  kernel.send %0 as 1 : !rows
  %1 = llm.activation silu %0 : !rows
  kernel.send %1 as 2 : !rows
}

// Quantized keys and values leave their producers, and share a kernel.
// CHECK-LABEL: kernel.entry tokens 32
// CHECK: llm.embed
// CHECK: kernel.fused
// CHECK-NEXT: kernel.segment
// CHECK-NEXT: kernel.append
// CHECK-NOT: kernel.fused
// CHECK: kernel.append
// CHECK: kernel.fused
// CHECK-NEXT: kernel.segment
// CHECK-NEXT: kernel.attend
!int8 = !kernel.cache<keys, 1 x 64 in 8 bits, unit 1, stride 4096>
!int4 = !kernel.cache<values, 1 x 64 in 4 bits, unit 1, stride 4096>
kernel.entry tokens 32 logit_rows 32 {
  %i = kernel.step tokens
  %x = llm.embed %w[%i] : !matrix -> !rows
  %k = kernel.append %x[%i] at 0 : !rows -> !int8
  %v = kernel.append %x[%i] at 2112 : !rows -> !int4
  %y = kernel.attend %x, %k, %v[%i, %i, %i, %i] scale 1.0 : !rows, !int8, !int4 -> !rows
  llm.output %y : !rows
}
