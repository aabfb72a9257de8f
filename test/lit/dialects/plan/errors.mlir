// RUN: llmc-opt %s --split-input-file --verify-diagnostics

!rows = tensor<?x32xf32>
// expected-error @below {{must return the results of one scheduled kernel.fused}}
plan.kernel @relu {
^bb0(%x: !rows):
  %0 = kernel.fused over tokens {
    %1 = kernel.segment {
      %2 = llm.activation relu %x : !rows
      kernel.yield %2 : !rows
    } : !rows
    kernel.yield %1 : !rows
  } : !rows
  plan.return %0 : !rows
}

// -----

// expected-error @below {{names its contents if and only if it holds weights}}
%0 = plan.buffer weights size 4

// -----

%n = plan.parameter tokens
%x = plan.buffer scratch size 128
// expected-error @below {{names no kernel: @missing}}
plan.launch @missing[%n] rows %n (%x)

// -----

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
%n = plan.parameter tokens
%x = plan.buffer scratch size 128
// expected-error @below {{passes 1 buffers to a kernel of 2}}
plan.launch @relu[%n] rows %n (%x)
