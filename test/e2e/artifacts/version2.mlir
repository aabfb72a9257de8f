// The source of version2.llmc, which llmc 0.1.0 compiled with
// `--weights random --target x86-64,gfx1100`. Never compile that file again.

!table = !llm.matrix<16 x 16, #llm.quant<f32>>
!row = tensor<?x16xf32>

llm.model "version2" context 64 {
  %table = llm.weight "table" : !table
  %tokens = llm.input tokens
  %e = llm.embed %table[%tokens] : !table -> !row
  %x = llm.norm rms %e span 16 epsilon 1.0e-5 : !row
  %k = llm.rope halves %x head_size 8 frequencies [1.0, 0.1]
      beyond 24 use [0.5, 0.01] : !row
  %y = llm.attention %x, %k, %x head_size 8 scale 0.5 window 6 : !row, !row
  %z = llm.attention %y, %k, %y head_size 8 scale 0.5 : !row, !row
  llm.output %z : !row
}
