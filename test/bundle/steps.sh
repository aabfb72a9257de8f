# The steps of `check`, which sources this file. `report` sets $out.
# shellcheck shell=bash disable=SC2034,SC2154 # It shares variables with check.

compileCase() {
  local targets=x86-64-v3,$target
  [[ $target != sm_* || $target == sm_8[06] ]] || targets+=,sm_86
  llmc compile "$payload/cases/$1/$model" "${options[@]}" --target "$targets" \
    --save-temps "$out/temps" -o "$out/model.llmc" >&2
}

# evaluate DEVICE BATCH
evaluate() {
  local device=$1
  # The two slots of a split case share the first card.
  if [[ " ${options[*]} " == *" --tp 2 "* && $1 != cpu ]]; then
    device=${1%+ptx}:0${1#"${1%+ptx}"}
    device+=,$device
  fi
  llmc eval "$out/model.llmc" "${tokens[@]}" --batch "$2" -t 1 \
    --device "$device" --logits "$out/$1-$2.npy" >&2
}

# Prints the case's error on each device at each batch size.
runCase() {
  local model options tokens batches tolerance batch device error status=0
  local devices=("$target")
  [[ $target != sm_* || $target == sm_80 ]] || devices+=(sm_86+ptx)
  # shellcheck source=/dev/null
  source "$payload/cases/$1/case.sh"
  compileCase "$1" || return
  for batch in "${batches[@]}"; do
    for device in cpu "${devices[@]}"; do
      evaluate "$device" "$batch" || return
    done
  done
  for device in "${devices[@]}"; do
    printf ' %s:' "$device"
    for batch in "${batches[@]}"; do
      error=$("$payload/bin/llmc-compare-logits" "$out/$device-$batch.npy" \
        "$out/cpu-$batch.npy" "$tolerance") || status=1
      printf ' %s' "$error"
    done
  done
  printf ' (limit %s)' "$tolerance"
  return $status
}

casesStep() {
  echo "== Relative errors against the CPU, for each batch size"
  inParallel runCase "${cases[@]}"
}

sanitizeCase() {
  local model options tokens batches tolerance batch tool launcher=()
  # shellcheck source=/dev/null
  source "$payload/cases/$1/case.sh"
  [[ -e $out/model.llmc ]] || compileCase "$1" || return
  for tool in memcheck racecheck; do
    printf ' %s' "$tool"
    launcher=(compute-sanitizer --tool "$tool" --target-processes all --error-exitcode 1)
    for batch in "${batches[@]}"; do
      evaluate "$target" "$batch" || return
    done
  done
}

sanitizerStep() {
  if [[ $target == sm_* ]] && command -v compute-sanitizer >/dev/null; then
    echo "== The same cases under compute-sanitizer"
    inParallel sanitizeCase "${cases[@]}"
  else
    skip sanitizer "it takes an NVIDIA card, and compute-sanitizer on PATH"
  fi
}

# The reference has the same weights, and f32 activations on the CPU.
measureDivergence() {
  local options=() start tokens batch error status=0
  if [[ -d $trained ]] && ! grep -q quantization_config "$trained/config.json"; then
    options=(--quant int4)
  fi
  llmc compile "$trained" "${options[@]}" --activations float --target cpu \
    -o "$out/model.llmc" >&2 || return
  # The cut may fall within a character, so the last word goes.
  start=$(head -c 16000 "$text") || return
  tokens=$(llmc tokenize "$out/model.llmc" -p "${start% *}" |
    tr -dc 0-9, | cut -d , -f 1-512) || return
  tokens=(--tokens "$tokens")
  llmc eval "$out/model.llmc" "${tokens[@]}" --logits "$out/cpu.npy" >&2 || return
  llmc compile "$trained" "${options[@]}" --target "$target" \
    --save-temps "$out/temps" -o "$out/model.llmc" >&2 || return
  for batch in 512 16 1; do
    evaluate "$target" $batch || return
    error=$("$payload/bin/llmc-compare-logits" "$out/$target-$batch.npy" \
      "$out/cpu.npy" "$divergence" --divergence) || status=1
    printf ' %s' "$error"
  done
  printf ' (limit %s)' "$divergence"
  return $status
}

accuracyStep() {
  if [[ -n $trained && -n $text ]]; then
    echo "== Mean KL divergence from f32, at 512, 16 and 1 tokens a step"
    report measureDivergence accuracy
  else
    skip accuracy "give it --model and --text"
  fi
}

fourBits=(--quant int4 --group 128)

compileBenchmark() {
  llmc compile "$payload/benchmarks/$1" --weights random "${fourBits[@]}" "${tuned[@]}" \
    --context 1024 --target "$target" --save-temps "$out/temps" \
    -o "$out/model.llmc" >&2
}

runBenchmark() {
  local bench=(llmc bench "$out/model.llmc" --device "$target" -p 512)
  echo
  "${bench[@]}" -n 128 -r 3 &&
    "${bench[@]}" -n 16 -r 1 --profile --trace "$out/trace.json"
}

benchStep() {
  local name
  ((${#benchmarks[@]})) || return 0
  echo "== Speeds and profiles, with random 4-bit weights"
  inParallel compileBenchmark "${benchmarks[@]}"
  for name in "${benchmarks[@]}"; do
    report runBenchmark "$name"
  done
}

# Its lines appear as they come, since a time limit may end it.
peersStep() {
  local options=("${tuned[@]/#/--compile-option=}")
  if ! "$python" -c 'import numpy' 2>/dev/null; then
    skip peers "$python has no numpy; see --python"
    return
  fi
  [[ -z $llamaCpp ]] || options+=(--llama-cpp "$llamaCpp")
  if "$python" -c 'import torch; torch.zeros(1, device="cuda")' 2>/dev/null; then
    options+=(--pytorch "$python")
  else
    echo "NOT RUN: PyTorch; $python has none that finds a GPU"
  fi
  echo "== Targets, beside the peers"
  local status=0
  "$python" -u "$payload/scripts/gpu_targets.py" --llmc "$here/llmc" \
    --shapes "$payload/shapes" --target "$target" --only "$only" \
    --work "$work" "${options[@]}" 2>&1 | tee "$work/targets.txt" || status=$?
  # 3 means that no name matches.
  ((status == 3)) || echo peers >>"$work/started"
  ((status != 0)) || echo peers >>"$work/passed"
}

runTune() {
  local limit=0
  echo
  llmc tune "$payload/benchmarks/$1" "${fourBits[@]}" --target "$target" \
    --save-temps "$out/temps" -o "$out/schedules.json"
}

tuneStep() {
  local name
  ((${#benchmarks[@]})) || return 0
  echo "== Schedules, timed on this card"
  for name in "${benchmarks[@]}"; do
    report runTune "$name"
  done
}
