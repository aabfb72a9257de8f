// RUN: llmc-opt %s --place-buffers --verify-memory | FileCheck %s

!rows = tensor<?x32xf32>
plan.kernel @relu {
^bb0(%x: !rows):
  %0 = kernel.fused over tokens as <rowwise, tokens = 1, columns = 32, tiles = 1> {
    %1 = kernel.segment {
      %2 = llm.activation relu %x : !rows
      kernel.yield %2 : !rows
    } : !rows
    kernel.yield %1 : !rows
  } : !rows
  plan.return %0 : !rows
}

// Constants come first, and every offset is aligned.
%gain = llm.weight "gain" : tensor<8xf32>
%table = llm.constant dense<1.0> : tensor<8xf32>
// CHECK: plan.buffer weights size 100 at 256
// CHECK: plan.buffer weights size 200 at 0
%w = plan.buffer weights size 100 holds %gain : tensor<8xf32>
%t = plan.buffer weights size 200 holds %table : tensor<8xf32>

plan.entry tokens 0 logit_rows 0 {
  %n = plan.parameter tokens
  // CHECK: scratch size 256 at 0
  %a = plan.buffer scratch size 256
  // CHECK: scratch size 128 at 256
  %b = plan.buffer scratch size 128
  // Too large for the gap that %a leaves.
  // CHECK: scratch size 384 at 384
  %c = plan.buffer scratch size 384
  // %b is still to be read.
  // CHECK: scratch size 128 at 0
  %d = plan.buffer scratch size 128
  // CHECK: cache size 64 at 4096
  %keys = plan.buffer cache size 64 at 4096
  plan.launch @relu[%n] rows %n (%a, %b)
  plan.launch @relu[%n] rows %n (%b, %c)
  plan.launch @relu[%n] rows %n (%c, %d)
  plan.launch @relu[%n] rows %n (%b, %keys)
}
