// RUN: llmc-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect

// expected-error @below {{a factor is siN or uiN of up to 8 bits, f8E4M3FN, f16, bf16 or f32, not 'f64'}}
// expected-error @below {{failed to parse}}
%0 = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<si4, scales [<f64 per [1, 32]>]>>

// -----

// expected-error @below {{a block needs one row or more, and a multiple of 16 columns}}
// expected-error @below {{failed to parse}}
%0 = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<si4, scales [<f16 per [1, 24]>]>>

// -----

// expected-error @below {{a code is siN or uiN of up to 8 bits, f8E4M3FN, f16, bf16 or f32, not 'i4'}}
// expected-error @below {{failed to parse}}
%0 = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<i4, scales [<f16 per [1, 32]>]>>

// -----

// expected-error @below {{integer codes need a scale}}
// expected-error @below {{failed to parse}}
%0 = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<si4>>

// -----

// expected-error @below {{float codes take no zero and no offset}}
// expected-error @below {{failed to parse}}
%0 = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<f16, offsets [<f16 per [1, 32]>]>>

// -----

// expected-error @below {{a zero is an integer}}
// expected-error @below {{failed to parse}}
%0 = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<ui4, scales [<f16 per [1, 32]>], zero <f16 per [1, 32]>>>

// -----

// expected-error @below {{a codebook gives ui4 codes 16 values of int8}}
// expected-error @below {{failed to parse}}
%0 = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<ui4, scales [<f16 per [1, 32]>], codebook [1, 2]>>

// -----

// expected-error @below {{a permutation names each column once}}
%0 = llm.weight "w" : !llm.matrix<8 x 2, #llm.quant<f32, permutation [0, 0]>>

// -----

// expected-error @below {{expected scales, zero, offsets, codebook or permutation}}
// expected-error @below {{failed to parse}}
%0 = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<si4, scale []>>

// -----

// expected-error @below {{a matrix has 1 to 2097152 rows and columns}}
%0 = llm.weight "w" : !llm.matrix<0 x 32, #llm.quant<f32>>

// -----

// expected-error @below {{the permutation has 2 entries for 32 columns}}
%0 = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<f32, permutation [1, 0]>>

// -----

// expected-error @below {{must end in llm.output}}
llm.model "m" context 8 {
  "test.end"() : () -> ()
}

// -----

llm.model "m" context 9 {
  %table = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<f32>>
  %positions = llm.input positions
  // expected-error @below {{has 8 rows for a context of 9}}
  %0 = llm.embed %table[%positions] : !llm.matrix<8 x 32, #llm.quant<f32>> -> tensor<?x32xf32>
  llm.output %0 : tensor<?x32xf32>
}

// -----

// expected-error @below {{can repeat only a vector, and transpose only a matrix}}
%0 = llm.weight "w" {transposed} : tensor<8xf32>

// -----

// expected-error @below {{can repeat only a vector, and transpose only a matrix}}
%0 = llm.weight "w" {repeat = 2} : !llm.matrix<8 x 32, #llm.quant<f32>>

// -----

// expected-error @below {{pairs an even number of rows in each of whole heads}}
%0 = llm.weight "w" {paired = array<i64: 4, 3>} : tensor<8xf32>

// -----

// expected-error @below {{repeat 3 does not divide 8}}
%0 = llm.weight "w" {repeat = 3} : tensor<8xf32>

// -----

!table = !llm.matrix<8 x 2, #llm.quant<f32, permutation [1, 0]>>
%table = llm.weight "w" : !table
%tokens = llm.input tokens
// expected-error @below {{cannot read a permuted matrix}}
%0 = llm.embed %table[%tokens] : !table -> tensor<?x2xf32>

// -----

%table = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<f32>>
%tokens = llm.input tokens
// expected-error @below {{needs 32 columns in its result, not 8}}
%0 = llm.embed %table[%tokens] : !llm.matrix<8 x 32, #llm.quant<f32>> -> tensor<?x8xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x16xf32>
%w = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<f32>>
// expected-error @below {{needs 32 columns in its input, not 16}}
%0 = llm.linear %x, %w : tensor<?x16xf32>, !llm.matrix<8 x 32, #llm.quant<f32>> -> tensor<?x8xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x32xf32>
%w = llm.weight "w" : !llm.matrix<8 x 32, #llm.quant<f32>>
// expected-error @below {{needs 8 columns in its result, not 9}}
%0 = llm.linear %x, %w : tensor<?x32xf32>, !llm.matrix<8 x 32, #llm.quant<f32>> -> tensor<?x9xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x32xf32>
// expected-error @below {{span 5 does not divide 32}}
%0 = llm.norm rms %x span 5 epsilon 0.0 : tensor<?x32xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x32xf32>
// expected-error @below {{needs an even head size, and from one frequency to one for each pair}}
%0 = llm.rope halves %x head_size 2 frequencies [1.0, 0.1] : tensor<?x32xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x32xf32>
// expected-error @below {{head size 6 does not divide 32}}
%0 = llm.rope halves %x head_size 6 frequencies [1.0] : tensor<?x32xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x512xf32>
// expected-error @below {{takes head sizes up to 256}}
%0 = llm.attention %x, %x, %x head_size 512 scale 1.0 : tensor<?x512xf32>, tensor<?x512xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x32xf32>
// expected-error @below {{head size 24 does not divide 32}}
%0 = llm.attention %x, %x, %x head_size 24 scale 1.0 : tensor<?x32xf32>, tensor<?x32xf32>

// -----

%q = builtin.unrealized_conversion_cast to tensor<?x24xf32>
%k = builtin.unrealized_conversion_cast to tensor<?x16xf32>
// expected-error @below {{key width 16 does not divide 24}}
%0 = llm.attention %q, %k, %k head_size 8 scale 1.0 : tensor<?x24xf32>, tensor<?x16xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x32xf32>
%y = builtin.unrealized_conversion_cast to tensor<?x16xf32>
// expected-error @below {{needs 32 columns in its right operand, not 16}}
%0 = llm.add %x, %y : tensor<?x32xf32>, tensor<?x16xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x32xf32>
%y = builtin.unrealized_conversion_cast to tensor<?x16xf32>
// expected-error @below {{needs 32 columns in its right operand, not 16}}
%0 = llm.mul %x, %y : tensor<?x32xf32>, tensor<?x16xf32>

// -----

// expected-error @below {{a stack has up to 1024 experts}}
%0 = llm.weight "w" : !llm.matrix<1025 of 8 x 2, #llm.quant<f32>>

// -----

// expected-error @below {{the permutation has 2 entries for 4 columns}}
%0 = llm.weight "w" : !llm.matrix<2 of 8 x 2, #llm.quant<f32, permutation [1, 0]>>

// -----

// expected-error @below {{picks a stored row for each row}}
%0 = llm.weight "w" {picked = array<i32: 0, -1>} : tensor<2xf32>

// -----

!rows = tensor<?x4xf32>
%x = builtin.unrealized_conversion_cast to !rows
// expected-error @below {{as many frequencies for long sequences as for short}}
%0 = llm.rope halves %x head_size 4 frequencies [1.0] beyond 8 use [1.0, 0.5] : !rows

// -----

!rows = tensor<?x4xf32>
// expected-error @below {{has RoPEs that change at different lengths}}
llm.model "m" context 32 {
  %x = builtin.unrealized_conversion_cast to !rows
  %0 = llm.rope halves %x head_size 4 frequencies [1.0] beyond 8 use [0.5] : !rows
  %1 = llm.rope halves %0 head_size 4 frequencies [1.0] beyond 9 use [0.5] : !rows
  llm.output %1 : !rows
}

// -----

!rows = tensor<?x4xf32>
%x = builtin.unrealized_conversion_cast to !rows
// expected-error @below {{a positive cap}}
%0 = llm.attention %x, %x, %x head_size 4 scale 1.0 cap 0.0 : !rows, !rows

// -----

!stack = !llm.matrix<2 of 4 x 4, #llm.quant<f32>>
!rows = tensor<?x4xf32>
%x = builtin.unrealized_conversion_cast to !rows
%w = llm.weight "w" : !stack
// expected-error @below {{has weights for 2 experts, but chooses among 0}}
%0 = llm.linear %x, %w : !rows, !stack -> !rows

// -----

!rows = tensor<?x4xf32>
%x = builtin.unrealized_conversion_cast to !rows
// expected-error @below {{chooses up to 32 of its experts}}
%0 = llm.mixture %x by %x top 5 : !rows, !rows -> !rows {
^bb0(%row: !rows):
  llm.yield %row : !rows
}

// -----

!rows = tensor<?x4xf32>
%x = builtin.unrealized_conversion_cast to !rows
// expected-error @below {{needs a body from its input's type to its result's}}
%0 = llm.mixture %x by %x top 1 : !rows, !rows -> !rows {
^bb0(%row: !rows):
  %y = builtin.unrealized_conversion_cast to tensor<?x8xf32>
  llm.yield %y : tensor<?x8xf32>
}

// -----

!rows = tensor<?x4xf32>
%x = builtin.unrealized_conversion_cast to !rows
%0 = llm.mixture %x by %x top 1 : !rows, !rows -> !rows {
^bb0(%row: !rows):
  // expected-error @below {{cannot be part of an expert}}
  %w = llm.weight "w" : tensor<4xf32>
  llm.yield %row : !rows
}

// -----

!rows = tensor<?x4xf32>
%x = builtin.unrealized_conversion_cast to !rows
%0 = llm.mixture %x by %x top 1 : !rows, !rows -> !rows {
^bb0(%row: !rows):
  // expected-error @below {{reads rows from outside its expert}}
  llm.yield %x : !rows
}

// -----

// expected-error @below {{takes columns only from within a matrix that has no permutation}}
%w = llm.weight "w" {columns = array<i64: 33, 64>} : !llm.matrix<8 x 32, #llm.quant<f32>>

// -----

// expected-error @below {{cuts a block of 64 columns}}
%w = llm.weight "w" {columns = array<i64: 32, 128>}
    : !llm.matrix<8 x 64, #llm.quant<si4, scales [<f16 per [1, 64]>]>>
