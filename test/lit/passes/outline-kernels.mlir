// RUN: llmc-opt %s --lower-ops --cse --choose-layouts --fuse-epilogues --choose-schedules \
// RUN:   --outline-kernels --target=x86-64-v3 | FileCheck %s
// RUN: not llmc-opt %s --lower-ops --fuse-epilogues --outline-kernels 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EARLY

// EARLY: 'kernel.fused' op has no schedule

!rows = tensor<?x64xf32>
!matrix = !llm.matrix<64 x 64, #llm.quant<si4, scales [<f16 per [1, 32]>]>>
%w0 = llm.weight "w0" : !matrix
%w1 = llm.weight "w1" : !matrix

// 64 x 64 codes of 4 bits, and 128 scales.
// CHECK: %[[W0:.*]] = plan.buffer weights size 2304 holds
// CHECK: plan.kernel @[[MATMUL:matmul_64x64_[0-9]+]]
// CHECK: plan.kernel @[[ATTENTION:prefill_attention_64_[0-9]+]]
// CHECK: %[[W1:.*]] = plan.buffer weights size 2304 holds
// CHECK-NOT: plan.kernel @matmul_64x64_{{[0-9]}}

// Both layers launch one kernel, on their own weights and caches.
// CHECK-LABEL: plan.entry tokens 0 logit_rows 1
// CHECK: %[[TOKENS:.*]] = plan.parameter tokens
// CHECK: %[[KEYS:.*]] = plan.buffer cache size 4096 at 0
// CHECK: %[[DOWN:.*]] = arith.ceildivui %[[TOKENS]], %c128
// CHECK: %[[TILES:.*]] = arith.muli %[[DOWN]], %c2
// CHECK: %[[TASKS:.*]] = arith.minui %[[TILES]]
// CHECK: plan.launch @[[MATMUL]][%[[TASKS]]] rows %[[TOKENS]] (%{{.*}}, %[[W0]], {{.*}}, %[[KEYS]],
// CHECK: %[[QUERY_TILES:.*]] = plan.parameter query_tiles
// CHECK: plan.launch @[[ATTENTION]][%[[QUERY_TILES]]]
// CHECK: %[[MORE_KEYS:.*]] = plan.buffer cache size 4096 at 8192
// CHECK: plan.launch @[[MATMUL]][%[[TASKS]]] rows %[[TOKENS]] (%{{.*}}, %[[W1]], {{.*}}, %[[MORE_KEYS]],
// CHECK: %[[LOGITS:.*]] = plan.buffer logits size 256 at 0
// CHECK: %[[ROWS:.*]] = plan.parameter logit_rows
// CHECK: plan.launch @rowwise{{.*}} rows %[[ROWS]] ({{.*}}, %[[LOGITS]])
kernel.entry tokens 0 logit_rows 1 {
  %tokens = llm.input tokens
  %selected = kernel.step logit_rows
  %x = llm.embed %w0[%tokens] : !matrix -> !rows
  %0 = llm.linear %x, %w0 : !rows, !matrix -> !rows
  %1 = llm.attention %0, %0, %0 head_size 64 scale 1.0 : !rows, !rows
  %2 = llm.linear %1, %w1 : !rows, !matrix -> !rows
  %3 = llm.attention %2, %2, %2 head_size 64 scale 1.0 : !rows, !rows
  %4 = kernel.select %3[%selected] : !rows
  llm.output %4 : !rows
}

// Experts have a row for each choice. Sorted, they take tasks by expert, and
// none if there are no rows.
// CHECK-LABEL: plan.entry tokens 0 logit_rows 7
// CHECK: %[[TOKENS:.*]] = plan.parameter tokens
// CHECK: plan.launch @routing_64_{{.*}}[%[[TOKENS]]]
// CHECK: %[[ANY:.*]] = arith.minui %[[TOKENS]], %c1
// CHECK: %[[EXPERTS:.*]] = arith.muli %[[ANY]], %c64
// CHECK: plan.launch @routing_64_{{.*}}[%[[EXPERTS]]]
// CHECK: %[[CHOICES:.*]] = arith.muli %[[TOKENS]], %c3
// CHECK: plan.buffer scratch size 768
// CHECK: plan.launch @matmul_64x64_experts_{{.*}} rows %[[CHOICES]]
!stack = !llm.matrix<64 of 64 x 64, #llm.quant<f32>>
%stack = llm.weight "stack" : !stack
%table = llm.weight "table" : !matrix
kernel.entry tokens 0 logit_rows 7 {
  %tokens = llm.input tokens
  %x = llm.embed %table[%tokens] : !matrix -> !rows
  %0 = llm.mixture %x by %x top 3 : !rows, !rows -> !rows {
  ^bb0(%row: !rows):
    %1 = llm.linear %row, %stack : !rows, !stack -> !rows
    llm.yield %1 : !rows
  }
  llm.output %0 : !rows
}

// CHECK-LABEL: plan.entry tokens 0 logit_rows 0 slot 1
// CHECK: %[[IN:.*]] = plan.buffer scratch size 256
// CHECK-NEXT: plan.receive %[[IN]] as 0 rows logit_rows
// CHECK: plan.launch {{.*}} (%[[IN]], %[[OUT:.*]])
// CHECK-NEXT: plan.send %[[OUT]] as 1 rows logit_rows
kernel.entry tokens 0 logit_rows 0 slot 1 {
  %x = kernel.receive 0 over logit_rows : !rows
  %0 = llm.activation relu %x : !rows
  kernel.send %0 as 1 : !rows
}
