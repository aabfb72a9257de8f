// RUN: llmc-opt %s --mark-heads | FileCheck %s
// RUN: llmc-opt %s --mark-heads --partition --cse --ranks=2 | FileCheck %s --check-prefix=SPLIT

// Both products follow a layer norm, and only the second is a head.
// CHECK: llm.linear %{{[0-9]+}}, %{{[0-9]+}} :
// CHECK: llm.linear {{.*}} {kernel.keeps_floats}

// SPLIT-COUNT-2: llm.linear {{.*}} {kernel.keeps_floats}
// SPLIT-NOT: keeps_floats
!rows = tensor<?x64xf32>
!matrix = !llm.matrix<64 x 64, #llm.quant<f32>>
llm.model "m" context 8 {
  %table = llm.weight "table" : !matrix
  %w = llm.weight "w" : !matrix
  %tokens = llm.input tokens
  %x = llm.embed %table[%tokens] : !matrix -> !rows
  %0 = llm.norm layer %x span 64 epsilon 0.0 : !rows
  %1 = llm.linear %0, %w : !rows, !matrix -> !rows
  %2 = llm.add %1, %0 : !rows, !rows
  %3 = llm.norm layer %2 span 64 epsilon 0.0 : !rows
  %4 = llm.linear %3, %w : !rows, !matrix -> !rows
  llm.output %4 : !rows
}
