// RUN: llmc-opt %s --verify-memory --split-input-file --verify-diagnostics

// A buffer may take the place of one that is no longer used.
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
plan.entry tokens 0 logit_rows 0 {
  %n = plan.parameter tokens
  %a = plan.buffer scratch size 128 at 0
  %b = plan.buffer scratch size 128 at 128
  %c = plan.buffer scratch size 128 at 0
  plan.launch @relu[%n] rows %n (%a, %b)
  plan.launch @relu[%n] rows %n (%b, %c)
}

// -----

// An output on its own input.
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
plan.entry tokens 0 logit_rows 0 {
  %n = plan.parameter tokens
  %a = plan.buffer scratch size 128 at 0
  %b = plan.buffer scratch size 128 at 127
  // expected-error @below {{uses a buffer that another has overwritten}}
  plan.launch @relu[%n] rows %n (%a, %b)
}

// -----

// A small buffer within one that is read later.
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
plan.entry tokens 0 logit_rows 0 {
  %n = plan.parameter tokens
  %a = plan.buffer scratch size 512 at 0
  %b = plan.buffer scratch size 128 at 512
  %c = plan.buffer scratch size 128 at 256
  plan.launch @relu[%n] rows %n (%a, %b)
  plan.launch @relu[%n] rows %n (%b, %c)
  // expected-error @below {{uses a buffer that another has overwritten}}
  plan.launch @relu[%n] rows %n (%a, %b)
}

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
plan.entry tokens 0 logit_rows 0 {
  %n = plan.parameter tokens
  %a = plan.buffer scratch size 128 at 0
  %keys = plan.buffer cache size 128 at 0
  // expected-error @below {{overlaps a buffer that is always live}}
  %values = plan.buffer cache size 128 at 64
  plan.launch @relu[%n] rows %n (%a, %keys)
  plan.launch @relu[%n] rows %n (%a, %values)
}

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
plan.entry tokens 0 logit_rows 0 {
  %n = plan.parameter tokens
  %a = plan.buffer scratch size 128 at 0
  // expected-error @below {{has no offset}}
  %b = plan.buffer scratch size 128
  plan.launch @relu[%n] rows %n (%a, %b)
}

// -----

// A message lands on a buffer that is still to be sent.
plan.entry tokens 0 logit_rows 0 {
  %a = plan.buffer scratch size 128 at 0
  %b = plan.buffer scratch size 128 at 0
  plan.receive %a as 0 rows tokens
  plan.receive %b as 1 rows tokens
  // expected-error @below {{uses a buffer that another has overwritten}}
  plan.send %a as 2 rows tokens
}

// -----

%gain = llm.weight "gain" : tensor<32xf32>
%w = plan.buffer weights size 128 at 0 slot 1 holds %gain : tensor<32xf32>
plan.entry tokens 0 logit_rows 0 {
  // expected-error @below {{uses the weights of another device}}
  plan.send %w as 0 rows tokens
}
