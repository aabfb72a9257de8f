// RUN: llmc-opt %s --lower-ops --target=sm_86 --split-input-file | FileCheck %s
// RUN: llmc-opt %s --lower-ops --target=sm_86 --split-input-file --float-activations \
// RUN:   | FileCheck %s --check-prefix=FLOAT

// Integer weights meet int8. Floats reach a matmul as f16, and a matvec as they are.
// CHECK-LABEL: kernel.entry tokens 0 logit_rows 1
// CHECK: kernel.quantize {{.*}} !kernel.blocks<32 x i8>
// CHECK: kernel.quantize {{.*}} !kernel.blocks<32 x f16>
// CHECK: kernel.select
// CHECK: kernel.quantize {{.*}} !kernel.blocks<32 x f32>
// FLOAT-NOT: x i8>
// FLOAT: kernel.select
!rows = tensor<?x32xf32>
!int4 = !llm.matrix<32 x 32, #llm.quant<si4, scales [<f16 per [1, 32]>]>>
!half = !llm.matrix<32 x 32, #llm.quant<f16>>
%int4 = llm.weight "a" : !int4
%half = llm.weight "b" : !half
kernel.entry tokens 0 logit_rows 1 {
  %x = builtin.unrealized_conversion_cast to !rows
  %selected = kernel.step logit_rows
  %0 = llm.linear %x, %int4 : !rows, !int4 -> !rows
  %1 = llm.linear %0, %half : !rows, !half -> !rows
  %2 = kernel.select %1[%selected] : !rows
  %3 = llm.linear %2, %half : !rows, !half -> !rows
  llm.output %3 : !rows
}

// -----

// One token's choices share its quantized row. Prefill sorts the choices, and
// copies a row for each.
// CHECK-LABEL: kernel.entry tokens 1
// CHECK: %[[ROUTES:.*]] = kernel.route %{{.*}} renormalized {{.*}} !kernel.routes<2 of 4>
// CHECK: %[[ANSWERS:.*]] = kernel.product shared %{{.*}}, %{{.*}} by %[[ROUTES]]
// CHECK: kernel.combine %[[ANSWERS]] by %[[ROUTES]]
// CHECK-LABEL: kernel.entry tokens 0
// CHECK: %[[GROUPS:.*]] = kernel.group {{.*}} !kernel.routes<2 of 4, grouped>
// CHECK: %[[ROWS:.*]] = kernel.dispatch %{{.*}} by %[[GROUPS]]
// CHECK: %[[BLOCKS:.*]] = kernel.quantize %[[ROWS]]
// CHECK: %[[ANSWERS:.*]] = kernel.product %[[BLOCKS]], %{{.*}} by %[[GROUPS]]
// CHECK: kernel.combine %[[ANSWERS]] by %[[GROUPS]]
!rows = tensor<?x4xf32>
!stack = !llm.matrix<4 of 4 x 4, #llm.quant<f32>>
%w = llm.weight "w" : !stack
kernel.entry tokens 1 logit_rows 1 {
  %x = builtin.unrealized_conversion_cast to !rows
  %0 = llm.mixture %x by %x top 2 renormalized : !rows, !rows -> !rows {
  ^bb0(%row: !rows):
    %1 = llm.linear %row, %w : !rows, !stack -> !rows
    llm.yield %1 : !rows
  }
  llm.output %0 : !rows
}
kernel.entry tokens 0 logit_rows 1 {
  %x = builtin.unrealized_conversion_cast to !rows
  %0 = llm.mixture %x by %x top 2 renormalized : !rows, !rows -> !rows {
  ^bb0(%row: !rows):
    %1 = llm.linear %row, %w : !rows, !stack -> !rows
    llm.yield %1 : !rows
  }
  llm.output %0 : !rows
}

// -----

// Layers with a window have a pool of their own, as wide as the widest.
// CHECK-DAG: kernel.step window_slots
// CHECK-DAG: kernel.step window_page_table
// CHECK: kernel.append {{.*}} at 0 {{.*}} stride 20480, window 100>
// CHECK: kernel.attend {{.*}} window 7 cap 5.0
// CHECK: kernel.merge {{.*}} window 7
// CHECK: kernel.append {{.*}} at 0 {{.*}} stride 12288>
// CHECK: kernel.append {{.*}} at 8192 {{.*}} stride 20480, window 100>
!rows = tensor<?x64xf32>
kernel.entry tokens 1 logit_rows 1 {
  %x = builtin.unrealized_conversion_cast to !rows
  %0 = llm.attention %x, %x, %x head_size 64 scale 1.0 window 7 cap 50.0 : !rows, !rows
  %1 = llm.attention %0, %0, %0 head_size 64 scale 1.0 : !rows, !rows
  %2 = llm.attention %1, %1, %1 head_size 64 scale 1.0 window 100 : !rows, !rows
  llm.output %2 : !rows
}

// -----

// CHECK-DAG: %[[LONG:.*]] = llm.constant dense<[-2.{{0*}}e+00, 2.{{0*}}e+00]>
// CHECK-DAG: %[[VARIANTS:.*]] = kernel.step rope_variants
// CHECK: kernel.rotate {{.*}} or %[[LONG]] by %[[VARIANTS]]
kernel.entry tokens 1 logit_rows 1 {
  %x = builtin.unrealized_conversion_cast to tensor<?x2xf32>
  %0 = llm.rope adjacent %x head_size 2 frequencies [4.0] beyond 16 use [2.0] : tensor<?x2xf32>
  llm.output %0 : tensor<?x2xf32>
}

// -----

// Halves are paired, turned and put back; the last two columns stay.
// CHECK-DAG: %[[THERE:.*]] = llm.constant dense<[0, 3, 1, 4, 2, 5, 6, 7]>
// CHECK-DAG: %[[BACK:.*]] = llm.constant dense<[0, 2, 4, 1, 3, 5, 6, 7]>
// CHECK-DAG: %[[TABLE:.*]] = llm.constant dense<[-4.{{0*}}e+00, 4.{{0*}}e+00, -2.{{0*}}e+00, 2.{{0*}}e+00, -1.{{0*}}e+00, 1.{{0*}}e+00, 0.{{0*}}e+00, 0.{{0*}}e+00]>
// CHECK: %[[PAIRED:.*]] = kernel.permute %{{.*}}[%[[THERE]]]
// CHECK: %[[TURNED:.*]] = kernel.rotate %[[PAIRED]], %{{.*}}, %[[TABLE]]
// CHECK: kernel.permute %[[TURNED]][%[[BACK]]]
kernel.entry tokens 1 logit_rows 1 {
  %x = builtin.unrealized_conversion_cast to tensor<?x8xf32>
  %0 = llm.rope halves %x head_size 8 frequencies [4.0, 2.0, 1.0] : tensor<?x8xf32>
  llm.output %0 : tensor<?x8xf32>
}

// -----

// A head of 64 takes 4 KiB of a page. Decode splits and merges; prefill does not.
// CHECK-LABEL: kernel.entry tokens 8
// CHECK: kernel.append {{.*}} at 0 {{.*}} !kernel.cache<keys, 1 x 64, unit 8, stride 20480>
// CHECK: kernel.append {{.*}} at 4096 {{.*}} !kernel.cache<values,
// CHECK: %[[PARTIALS:.*]] = kernel.attend {{.*}} -> !kernel.partials<1 x 64, splits 64>
// CHECK: kernel.merge %[[PARTIALS]]
// CHECK: kernel.append {{.*}} at 8192
// CHECK: kernel.append {{.*}} at 12288
// CHECK-LABEL: kernel.entry tokens 0
// CHECK: kernel.attend {{.*}} -> tensor<?x64xf32>
// CHECK-NOT: kernel.merge
!rows = tensor<?x64xf32>
kernel.entry tokens 8 logit_rows 1 {
  %x = builtin.unrealized_conversion_cast to !rows
  %0 = llm.attention %x, %x, %x head_size 64 scale 1.0 : !rows, !rows
  %1 = llm.attention %0, %0, %0 head_size 64 scale 1.0 : !rows, !rows
  llm.output %1 : !rows
}
kernel.entry tokens 0 logit_rows 1 {
  %x = builtin.unrealized_conversion_cast to !rows
  %0 = llm.attention %x, %x, %x head_size 64 scale 1.0 : !rows, !rows
  llm.output %0 : !rows
}

// -----

// The same keys have one cache. Only a marked product keeps floats.
// CHECK: %[[KEYS:.*]] = kernel.append {{.*}} !kernel.cache<keys,
// CHECK: %[[VALUES:.*]] = kernel.append
// CHECK-COUNT-2: kernel.attend %{{.*}}, %[[KEYS]], %[[VALUES]]
// CHECK: kernel.quantize {{.*}} x i8>
// CHECK: kernel.quantize {{.*}} x f32>
!rows = tensor<?x32xf32>
!int4 = !llm.matrix<32 x 32, #llm.quant<si4, scales [<f16 per [1, 32]>]>>
%w = llm.weight "w" : !int4
kernel.entry tokens 1 logit_rows 1 {
  %x = builtin.unrealized_conversion_cast to !rows
  %0 = llm.attention %x, %x, %x head_size 32 scale 1.0 : !rows, !rows
  %1 = llm.attention %0, %x, %x head_size 32 scale 1.0 : !rows, !rows
  %2 = llm.norm layer %1 span 32 epsilon 0.0 : !rows
  %3 = llm.linear %2, %w : !rows, !int4 -> !rows
  %4 = llm.norm layer %3 span 32 epsilon 0.0 : !rows
  %5 = llm.linear %4, %w {kernel.keeps_floats} : !rows, !int4 -> !rows
  llm.output %5 : !rows
}

// -----

// A head of 128 takes 4,096 or 2,048 bytes of codes, and 64 of scales. Keys
// have 8 bits in either format, so these two layers share theirs.
// CHECK: %[[KEYS:.*]] = kernel.append {{.*}} at 0 {{.*}}<keys, 1 x 128 in 8 bits,
// CHECK: kernel.append {{.*}} at 4160 {{.*}}<values, 1 x 128 in 4 bits,
// CHECK: kernel.append {{.*}} at 6272 {{.*}}<values, 1 x 128 in 8 bits,
// CHECK: kernel.attend %{{.*}}, %[[KEYS]],
!rows = tensor<?x128xf32>
kernel.entry tokens 1 logit_rows 1 {
  %x = builtin.unrealized_conversion_cast to !rows
  %0 = llm.attention %x, %x, %x head_size 128 scale 1.0 cache int4 : !rows, !rows
  %1 = llm.attention %0, %x, %x head_size 128 scale 1.0 cache int8 : !rows, !rows
  llm.output %1 : !rows
}
