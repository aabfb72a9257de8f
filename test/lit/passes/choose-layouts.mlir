// RUN: llmc-opt %s --choose-layouts --target=x86-64 | FileCheck %s --check-prefix=CPU
// RUN: llmc-opt %s --choose-layouts --target=sm_86 | FileCheck %s --check-prefix=GPU
// RUN: llmc-opt %s --choose-layouts --target=gfx1100 | FileCheck %s --check-prefix=GPU

// CPU: "int4" {{.*}} #kernel.layout<unit 4, streams 4>>
// GPU: "int4" {{.*}} #kernel.layout<unit 16, streams 1>>
%0 = llm.weight "int4" : !llm.matrix<8 x 32, #llm.quant<si4, scales [<f16 per [1, 32]>]>>
// CPU: "half" {{.*}} #kernel.layout<unit 2, streams 4>>
// GPU: "half" {{.*}} #kernel.layout<unit 16, streams 1>>
%1 = llm.weight "half" : !llm.matrix<8 x 32, #llm.quant<f16>>
// CPU: "gain" : tensor<8xf32>
%2 = llm.weight "gain" : tensor<8xf32>
