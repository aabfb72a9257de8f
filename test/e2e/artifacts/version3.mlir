// The source of version3.llmc, which llmc 0.1.0 compiled with
// `--weights random --target x86-64 --tp 2 --pp 2 --kv int8`. Never compile that
// file again.

!table = !llm.matrix<16 x 16, #llm.quant<f32>>
!wide = !llm.matrix<64 x 16, #llm.quant<f32>>
!narrow = !llm.matrix<16 x 64, #llm.quant<f32>>
!row = tensor<?x16xf32>
!heads = tensor<?x64xf32>

llm.model "version3" context 64 {
  %table = llm.weight "table" : !table
  %wide = llm.weight "wide" : !wide
  %narrow = llm.weight "narrow" : !narrow
  %tokens = llm.input tokens
  %x = llm.embed %table[%tokens] : !table -> !row
  %0 = llm.linear %x, %wide : !row, !wide -> !heads
  %1 = llm.attention %0, %0, %0 head_size 32 scale 0.5 : !heads, !heads
  %2 = llm.linear %1, %narrow : !heads, !narrow -> !row
  %y = llm.add %x, %2 : !row, !row
  %3 = llm.linear %y, %wide : !row, !wide -> !heads
  %4 = llm.attention %3, %3, %3 head_size 32 scale 0.5 : !heads, !heads
  %5 = llm.linear %4, %narrow : !heads, !narrow -> !row
  %z = llm.add %y, %5 : !row, !row
  llm.output %z : !row
}
