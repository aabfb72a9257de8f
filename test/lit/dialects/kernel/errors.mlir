// RUN: llmc-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{blocks hold i8, f16 or f32, not 'i4'}}
!blocks = !kernel.blocks<32 x i4>

// -----

// expected-error @below {{a cache has 16 or 8 bits, or 4 for values}}
!keys = !kernel.cache<keys, 1 x 32 in 4 bits, unit 1, stride 4096>

// -----

!rows = tensor<?x32xf32>
!keys = !kernel.cache<keys, 1 x 32 in 8 bits, unit 1, stride 4096>
%x = builtin.unrealized_conversion_cast to !rows
%slots = kernel.step slots
%0 = kernel.fused over tokens {
  %1 = kernel.segment {
    %2 = llm.activation relu %x : !rows
    // expected-error @below {{quantizes, and so needs a segment of its own}}
    %3 = kernel.append %2[%slots] at 0 : !rows -> !keys
    kernel.yield %3 : !keys
  } : !keys
  kernel.yield %1 : !keys
} : !keys

// -----

!rows = tensor<?x32xf32>
%x = builtin.unrealized_conversion_cast to !rows
// expected-error @below {{needs a segment}}
%0 = kernel.fused over tokens {
  kernel.yield %x : !rows
} : !rows

// -----

!rows = tensor<?x32xf32>
%x = builtin.unrealized_conversion_cast to !rows
%0 = kernel.fused over tokens {
  %1 = llm.activation relu %x : !rows
  // expected-error @below {{needs a product to share its kernel}}
  %2 = kernel.segment {
    kernel.yield %1 : !rows
  } : !rows
  kernel.yield %2 : !rows
} : !rows

// -----

!rows = tensor<?x32xf32>
!blocks = !kernel.blocks<32 x f32>
!matrix = !llm.matrix<32 x 32, #llm.quant<f32>>
%x = builtin.unrealized_conversion_cast to !blocks
%y = builtin.unrealized_conversion_cast to !blocks
%w = llm.weight "w" : !matrix
// expected-error @below {{has products of different inputs}}
%0 = kernel.fused over tokens {
  %1 = kernel.segment {
    %2 = kernel.product %x, %w : !blocks, !matrix -> !rows
    %3 = kernel.product %y, %w : !blocks, !matrix -> !rows
    kernel.yield %2 : !rows
  } : !rows
  kernel.yield %1 : !rows
} : !rows

// -----

!rows = tensor<?x32xf32>
!blocks = !kernel.blocks<32 x f32>
!matrix = !llm.matrix<32 x 32, #llm.quant<f32>>
%x = builtin.unrealized_conversion_cast to !blocks
%w = llm.weight "w" : !matrix
%0 = kernel.fused over tokens {
  // expected-error @below {{has more than 2 products}}
  %1 = kernel.segment {
    %2 = kernel.product %x, %w : !blocks, !matrix -> !rows
    %3 = kernel.product %x, %w : !blocks, !matrix -> !rows
    %4 = kernel.product %x, %w : !blocks, !matrix -> !rows
    kernel.yield %2 : !rows
  } : !rows
  kernel.yield %1 : !rows
} : !rows

// -----

!rows = tensor<?x32xf32>
%x = builtin.unrealized_conversion_cast to !rows
%y = builtin.unrealized_conversion_cast to tensor<?x16xf32>
%0 = kernel.fused over tokens {
  %1 = kernel.segment {
    // expected-error @below {{is not as wide as its segment}}
    %2 = llm.activation relu %y : tensor<?x16xf32>
    kernel.yield %x : !rows
  } : !rows
  kernel.yield %1 : !rows
} : !rows

// -----

!rows = tensor<?x32xf32>
!blocks = !kernel.blocks<32 x i8>
%x = builtin.unrealized_conversion_cast to !rows
%0 = kernel.fused over tokens {
  // expected-error @below {{needs chunks of 32 columns, but its heads allow only 8}}
  %1 = kernel.segment {
    %2 = llm.norm rms %x span 8 epsilon 0.0 : !rows
    %3 = kernel.quantize %2 : !rows -> !blocks
    kernel.yield %3 : !blocks
  } : !blocks
  kernel.yield %1 : !blocks
} : !blocks

// -----

!rows = tensor<?x32xf32>
%x = builtin.unrealized_conversion_cast to tensor<?x16xf32>
%0 = kernel.fused over tokens {
  // expected-error @below {{must give its parent's results, one or more}}
  kernel.yield %x : tensor<?x16xf32>
} : !rows

// -----

!rows = tensor<?x32xf32>
!blocks = !kernel.blocks<32 x i8>
!matrix = !llm.matrix<32 x 32, #llm.quant<f32>>
%x = builtin.unrealized_conversion_cast to !blocks
%w = llm.weight "w" : !matrix
// expected-error @below {{needs integer weights for integer activations}}
%0 = kernel.product %x, %w : !blocks, !matrix -> !rows

// -----

!blocks = !kernel.blocks<2 x f32>
!matrix = !llm.matrix<32 x 2, #llm.quant<f32, permutation [1, 0]>>
!rows = tensor<?x32xf32>
%x = builtin.unrealized_conversion_cast to !blocks
%w = llm.weight "w" : !matrix
// expected-error @below {{leaves permutations to kernel.permute}}
%0 = kernel.product %x, %w : !blocks, !matrix -> !rows

// -----

!rows = tensor<?x32xf32>
%x = builtin.unrealized_conversion_cast to !rows
%0:2 = kernel.fused over tokens {
  // expected-error @below {{gives a value twice}}
  kernel.yield %x, %x : !rows, !rows
} : !rows, !rows

// -----

!blocks = !kernel.blocks<16 x f32>
!matrix = !llm.matrix<32 x 32, #llm.quant<f32>>
%x = builtin.unrealized_conversion_cast to !blocks
%w = llm.weight "w" : !matrix
// expected-error @below {{has operands that do not fit its matrix}}
%0 = kernel.product %x, %w : !blocks, !matrix -> tensor<?x32xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x32xf32>
// expected-error @below {{keeps the number of columns}}
%0 = kernel.quantize %x : tensor<?x32xf32> -> !kernel.blocks<64 x i8>

// -----

// expected-error @below {{a schedule needs a tile of some size}}
#schedule = #kernel.schedule<matvec, tokens = 0, columns = 8, tiles = 1>

// -----

!blocks = !kernel.blocks<32 x f32>
!stack = !llm.matrix<4 of 32 x 32, #llm.quant<f32>>
!routes = !kernel.routes<2 of 4, grouped>
%x, %routes = builtin.unrealized_conversion_cast to !blocks, !routes
%w = llm.weight "w" : !stack
// expected-error @below {{needs routes to the experts of its stack}}
%0 = kernel.product %x, %w : !blocks, !stack -> tensor<?x32xf32>

// -----

!blocks = !kernel.blocks<32 x f32>
!stack = !llm.matrix<4 of 32 x 32, #llm.quant<f32>>
!routes = !kernel.routes<2 of 4, grouped>
%x, %routes = builtin.unrealized_conversion_cast to !blocks, !routes
%w = llm.weight "w" : !stack
// expected-error @below {{can share an input only by routes that are not grouped}}
%0 = kernel.product shared %x, %w by %routes : !blocks, !stack, !routes -> tensor<?x32xf32>

// -----

%x = builtin.unrealized_conversion_cast to tensor<?x8xf32>
// expected-error @below {{must be as wide as all its parts}}
%0 = kernel.concat %x, %x : tensor<?x8xf32>, tensor<?x8xf32> -> tensor<?x24xf32>
