// RUN: llmc-opt %s --mlir-print-local-scope | llmc-opt --mlir-print-local-scope | FileCheck %s

// One description states every published scheme.

// Q4_K: two levels of scales and two of offsets.
// CHECK: #llm.quant<ui4, scales [<f16 per [1, 256]>, <ui6 per [1, 32]>], offsets [<f16 per [1, 256]>, <ui6 per [1, 32]>]>
%q4_k = llm.weight "w" : !llm.matrix<8 x 512, #llm.quant<ui4,
    scales [<f16 per [1, 256]>, <ui6 per [1, 32]>],
    offsets [<f16 per [1, 256]>, <ui6 per [1, 32]>]>>

// IQ4_XS: a codebook.
// CHECK: #llm.quant<ui4, scales [<f16 per [1, 256]>, <si6 per [1, 32]>], codebook [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]>
%iq4_xs = llm.weight "w" : !llm.matrix<8 x 512, #llm.quant<ui4,
    scales [<f16 per [1, 256]>, <si6 per [1, 32]>],
    codebook [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]>>

// Act-order GPTQ: g_idx, sorted, is the permutation. The last group is short.
// CHECK: #llm.quant<ui3, scales [<f16 per [1, 16]>], zero <ui3 per [1, 16]>, permutation [1, 3, 5, 7, 9, 11, 13, 15, 17, 0, 2, 4, 6, 8, 10, 12, 14, 16]>
%gptq = llm.weight "w" : !llm.matrix<8 x 18, #llm.quant<ui3,
    scales [<f16 per [1, 16]>], zero <ui3 per [1, 16]>,
    permutation [1, 3, 5, 7, 9, 11, 13, 15, 17, 0, 2, 4, 6, 8, 10, 12, 14, 16]>>

// Block FP8, with partial blocks on both edges.
// CHECK: !llm.matrix<200 x 300, #llm.quant<f8E4M3FN, scales [<f32 per [128, 128]>]>>
%fp8 = llm.weight "w" : !llm.matrix<200 x 300, #llm.quant<f8E4M3FN,
    scales [<f32 per [128, 128]>]>>
