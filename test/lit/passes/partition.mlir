// RUN: split-file %s %t
// RUN: llmc-opt %t/layers.mlir --partition --cse | FileCheck %s --check-prefix=ONE
// RUN: llmc-opt %t/layers.mlir --partition --cse --stage-layers=1,1 | FileCheck %s --check-prefix=STAGES
// RUN: llmc-opt %t/layers.mlir --partition --cse --host-layers=1 | FileCheck %s --check-prefix=HOST
// RUN: not llmc-opt %t/layers.mlir --partition --stage-layers=2,1 2>&1 | FileCheck %s --check-prefix=COUNT
// RUN: llmc-opt %t/groups.mlir --partition --cse --ranks=2 | FileCheck %s --check-prefix=GROUPS
// RUN: llmc-opt %t/groups.mlir --partition --cse --ranks=2 --shares=1,2 | FileCheck %s --check-prefix=SHARES
// RUN: not llmc-opt %t/groups.mlir --partition --ranks=4 2>&1 | FileCheck %s --check-prefix=IDLE
// RUN: llmc-opt %t/heads.mlir --fold-permutations --partition --cse --ranks=2 | FileCheck %s --check-prefix=HEADS
// RUN: llmc-opt %t/experts.mlir --partition --cse --ranks=2 | FileCheck %s --check-prefix=EXPERTS
// RUN: llmc-opt %t/experts.mlir --partition --cse --host-mixtures=1 | FileCheck %s --check-prefix=OFFLOAD

//--- layers.mlir
// ONE: llm.weight
// ONE-NEXT: kernel.entry tokens 0 logit_rows 0 {
// ONE-NOT: kernel.{{send|receive|entry}}

// Only the residual crosses. The tied table serves both stages.
// STAGES: %[[TABLE:.*]] = llm.weight
// STAGES: kernel.entry tokens 0 logit_rows 0 {
// STAGES: llm.embed %[[TABLE]]
// STAGES: %[[X:.*]] = llm.add
// STAGES-NEXT: kernel.send %[[X]] as 0
// STAGES-NEXT: }
// STAGES-NEXT: kernel.entry tokens 0 logit_rows 0 slot 1 {
// STAGES-NEXT: %[[X:.*]] = kernel.receive 0 over tokens
// STAGES-NEXT: llm.norm rms %[[X]]
// STAGES: llm.linear %{{.*}}, %[[TABLE]]
// STAGES-NEXT: llm.output

// The host has the last slot, and the first layers.
// HOST: kernel.entry tokens 0 logit_rows 0 {
// HOST-NEXT: kernel.receive 0
// HOST: llm.output
// HOST: slot 1 {
// HOST: llm.embed
// HOST: kernel.send

// COUNT: the stages must each have some of the 2 layers, and leave none
!rows = tensor<?x32xf32>
!matrix = !llm.matrix<32 x 32, #llm.quant<f32>>
llm.model "m" context 8 {
  %table = llm.weight "table" : !matrix
  %tokens = llm.input tokens
  %x = llm.embed %table[%tokens] : !matrix -> !rows
  %0 = llm.norm rms %x span 32 epsilon 1.0 : !rows
  %1 = llm.attention %0, %0, %0 head_size 8 scale 1.0 : !rows, !rows
  %y = llm.add %x, %1 : !rows, !rows
  %2 = llm.norm rms %y span 32 epsilon 1.0 : !rows
  %3 = llm.attention %2, %2, %2 head_size 8 scale 1.0 : !rows, !rows
  %z = llm.add %y, %3 : !rows, !rows
  %logits = llm.linear %z, %table : !rows, !matrix -> !rows
  llm.output %logits : !rows
}

//--- groups.mlir
// Three groups of 128 go two and one. Only the device with the logits needs the sum.
// GROUPS-DAG: llm.weight "up" : !llm.matrix<256 x 32
// GROUPS-DAG: llm.weight "up" {first_row = 256 : i64} : !llm.matrix<128 x 32
// GROUPS-DAG: llm.weight "bias" {first_row = 256 : i64} : tensor<128xf32>
// GROUPS-DAG: llm.weight "down" {columns = array<i64: 0, 384>} : !llm.matrix<32 x 256
// GROUPS-DAG: llm.weight "down" {columns = array<i64: 256, 384>} : !llm.matrix<32 x 128
// GROUPS: kernel.entry
// GROUPS: %[[X:.*]] = llm.embed
// GROUPS-NEXT: kernel.send %[[X]] as 0
// GROUPS: llm.activation
// GROUPS-NEXT: %[[OWN:.*]] = llm.linear
// GROUPS-NEXT: %[[OTHER:.*]] = kernel.receive 1
// GROUPS-NEXT: llm.add %[[OWN]], %[[OTHER]]
// GROUPS: slot 1 {
// GROUPS-NEXT: kernel.receive 0
// GROUPS: llm.activation
// GROUPS-NEXT: %[[OWN:.*]] = llm.linear
// GROUPS-NEXT: kernel.send %[[OWN]] as 1
// GROUPS-NEXT: }

// SHARES: llm.weight "down" {columns = array<i64: 128, 384>} : !llm.matrix<32 x 256

// IDLE: too narrow to give device {{.}} any work
!rows = tensor<?x32xf32>
!wide = tensor<?x384xf32>
!table = !llm.matrix<32 x 32, #llm.quant<f32>>
!up = !llm.matrix<384 x 32, #llm.quant<f32>>
!down = !llm.matrix<32 x 384, #llm.quant<si4, scales [<f16 per [1, 128]>]>>
llm.model "m" context 8 {
  %table = llm.weight "table" : !table
  %up = llm.weight "up" : !up
  %bias = llm.weight "bias" : tensor<384xf32>
  %down = llm.weight "down" : !down
  %tokens = llm.input tokens
  %x = llm.embed %table[%tokens] : !table -> !rows
  %0 = llm.linear %x, %up : !rows, !up -> !wide
  %1 = llm.add %0, %bias : !wide, tensor<384xf32>
  %2 = llm.activation relu %1 : !wide
  %3 = llm.linear %2, %down : !wide, !down -> !rows
  llm.output %3 : !rows
}

//--- heads.mlir
// Both ranks keep the one key head. Act-order mixes the heads, so they are
// gathered, and the projection is split by its outputs.
// HEADS-DAG: %[[K:.*]] = llm.weight "k" : !llm.matrix<2 x 64
// HEADS-DAG: %[[O0:.*]] = llm.weight "o" : !llm.matrix<32 x 4
// HEADS-DAG: %[[O1:.*]] = llm.weight "o" {first_row = 32 : i64} : !llm.matrix<32 x 4
// HEADS: kernel.entry
// HEADS: llm.linear %{{.*}}, %[[K]]
// HEADS-NEXT: %[[OWN:.*]] = llm.attention {{.*}} : tensor<?x2xf32>, tensor<?x2xf32>
// HEADS-NEXT: kernel.send %[[OWN]] as 1
// HEADS-NEXT: %[[OTHER:.*]] = kernel.receive 2
// HEADS-NEXT: kernel.concat %[[OWN]], %[[OTHER]]
// HEADS-NEXT: kernel.permute
// HEADS-NEXT: llm.linear %{{.*}}, %[[O0]]
// HEADS-NEXT: kernel.receive 3
// HEADS-NEXT: kernel.concat
// HEADS: slot 1 {
// HEADS: llm.linear %{{.*}}, %[[K]]
// HEADS-NEXT: %[[OWN:.*]] = llm.attention
// HEADS-NEXT: kernel.send %[[OWN]] as 2
// HEADS-NEXT: %[[OTHER:.*]] = kernel.receive 1
// HEADS-NEXT: kernel.concat %[[OTHER]], %[[OWN]]
// HEADS-NEXT: kernel.permute
// HEADS-NEXT: llm.linear %{{.*}}, %[[O1]]
// HEADS-NEXT: kernel.send %{{.*}} as 3
!rows = tensor<?x64xf32>
!table = !llm.matrix<8 x 64, #llm.quant<f32>>
!q = !llm.matrix<4 x 64, #llm.quant<f32>>
!k = !llm.matrix<2 x 64, #llm.quant<f32>>
!o = !llm.matrix<64 x 4, #llm.quant<f32, permutation [2, 0, 3, 1]>>
llm.model "m" context 8 {
  %table = llm.weight "table" : !table
  %wq = llm.weight "q" : !q
  %wk = llm.weight "k" : !k
  %wo = llm.weight "o" : !o
  %tokens = llm.input tokens
  %x = llm.embed %table[%tokens] : !table -> !rows
  %q = llm.linear %x, %wq : !rows, !q -> tensor<?x4xf32>
  %k = llm.linear %x, %wk : !rows, !k -> tensor<?x2xf32>
  %0 = llm.attention %q, %k, %k head_size 2 scale 1.0 : tensor<?x4xf32>, tensor<?x2xf32>
  %1 = llm.linear %0, %wo : tensor<?x4xf32>, !o -> !rows
  llm.output %1 : !rows
}

//--- experts.mlir
// Each rank has half of every expert, and the sum comes after the mixture.
// EXPERTS-DAG: llm.weight "up.{}" {first_row = 32 : i64} : !llm.matrix<32 of 32 x 32
// EXPERTS-DAG: llm.weight "down.{}" {columns = array<i64: 32, 64>} : !llm.matrix<32 of 32 x 32
// EXPERTS: slot 1 {
// EXPERTS: %[[PART:.*]] = llm.mixture
// EXPERTS-NEXT: ^bb0
// EXPERTS-NEXT: llm.linear
// EXPERTS-NEXT: llm.linear
// EXPERTS-NEXT: llm.yield
// EXPERTS-NEXT: }
// EXPERTS-NEXT: kernel.send %[[PART]]

// The router stays on the card.
// OFFLOAD: %[[X:.*]] = llm.embed
// OFFLOAD-NEXT: %[[SCORES:.*]] = llm.linear
// OFFLOAD-NEXT: kernel.send %[[X]] as 0
// OFFLOAD-NEXT: kernel.send %[[SCORES]] as 1
// OFFLOAD-NEXT: kernel.receive 2
// OFFLOAD: slot 1 {
// OFFLOAD: llm.mixture
!rows = tensor<?x32xf32>
!matrix = !llm.matrix<32 x 32, #llm.quant<f32>>
!up = !llm.matrix<32 of 64 x 32, #llm.quant<f32>>
!down = !llm.matrix<32 of 32 x 64, #llm.quant<f32>>
llm.model "m" context 8 {
  %table = llm.weight "table" : !matrix
  %router = llm.weight "router" : !matrix
  %up = llm.weight "up.{}" : !up
  %down = llm.weight "down.{}" : !down
  %tokens = llm.input tokens
  %x = llm.embed %table[%tokens] : !matrix -> !rows
  %scores = llm.linear %x, %router : !rows, !matrix -> !rows
  %y = llm.mixture %x by %scores top 2 : !rows, !rows -> !rows {
  ^bb0(%row: !rows):
    %0 = llm.linear %row, %up : !rows, !up -> tensor<?x64xf32>
    %1 = llm.linear %0, %down : tensor<?x64xf32>, !down -> !rows
    llm.yield %1 : !rows
  }
  llm.output %y : !rows
}
