// DEFINE: %{passes} = --lower-ops --cse --choose-layouts --fuse-epilogues --choose-schedules
// RUN: llmc-opt %s %{passes} --target=x86-64-v3 | FileCheck %s --check-prefix=CPU
// RUN: llmc-opt %s %{passes} --target=sm_86 | FileCheck %s --check-prefixes=GPU,CUDA
// RUN: llmc-opt %s %{passes} --target=gfx1100 | FileCheck %s --check-prefixes=GPU,HIP

!rows = tensor<?x4096xf32>
!int4 = !llm.matrix<4096 x 4096, #llm.quant<si4, scales [<f16 per [1, 32]>]>>
!float = !llm.matrix<4096 x 4096, #llm.quant<f32>>
%int4 = llm.weight "a" : !int4
%float = llm.weight "b" : !float

// CPU: <rowwise, tokens = 8, columns = 4096, tiles = 1,
// CPU: <matvec, tokens = 1, columns = 32, tiles = 128,
// CPU: <decode_attention, tokens = 1, columns = 512, tiles = 64>
// GPU: <rowwise, tokens = 1, columns = 256, tiles = 16, waves = 2>
// GPU: <matvec, tokens = 1, columns = 16, tiles = 256, waves = 8, depth = 8>
// GPU: <decode_attention, tokens = 1, columns = 128, tiles = 256, waves = 2, stages = {{[13]}}>
kernel.entry tokens 1 logit_rows 1 {
  %tokens = llm.input tokens
  %x = llm.embed %int4[%tokens] : !int4 -> !rows
  %0 = llm.linear %x, %int4 : !rows, !int4 -> !rows
  %1 = llm.attention %0, %0, %0 head_size 128 scale 1.0 : !rows, !rows
  llm.output %1 : !rows
}

// A pipeline is as deep as shared memory allows.
// CPU: <matmul, tokens = 128, columns = 32, tiles = 128,
// CPU: <matmul, tokens = 64, columns = 32, tiles = 128,
// CPU: <prefill_attention, tokens = 24, columns = 256, tiles = 16>
// CUDA: <matmul, tokens = 128, columns = 128, tiles = 32, waves = 8, depth = 4, stages = 3>
// CUDA: <matmul, tokens = 128, columns = 128, tiles = 32, waves = 8, depth = 1, stages = 3>
// HIP: <matmul, tokens = 128, columns = 128, tiles = 32, waves = 8, depth = 2, stages = 2>
// HIP: <matmul, tokens = 128, columns = 128, tiles = 32, waves = 8, depth = 1, stages = 2>
// GPU: <prefill_attention, tokens = 32, columns = 256, tiles = 32, waves = 4, stages = {{[12]}}>
kernel.entry tokens 0 logit_rows 0 {
  %tokens = llm.input tokens
  %x = llm.embed %int4[%tokens] : !int4 -> !rows
  %0 = llm.linear %x, %int4 : !rows, !int4 -> !rows
  %1 = llm.linear %0, %float : !rows, !float -> !rows
  %2 = llm.attention %1, %1, %1 head_size 256 scale 1.0 : !rows, !rows
  llm.output %2 : !rows
}
