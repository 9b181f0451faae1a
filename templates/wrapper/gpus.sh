# The GPU models that get machine code, and the models that get PTX, as lists such as "70 80".
machine_code='' ptx=''

# remove_model LIST MODEL
# Sets $other_models to the list without this model, which may be `all`.
# shellcheck disable=SC2329 # note_gpu calls it.
remove_model() {
  other_models=''
  [ "$2" != all ] || return 0
  for listed_model in $1; do
    [ "$listed_model" = "$2" ] || other_models="$other_models $listed_model"
  done
}

# Notes a flag such as --cuda-gpu-arch=sm_70,sm_80.
# shellcheck disable=SC2329 # The visitors of read_arguments call it.
gpu_option() {
  gpu_flag=${1%%=*}
  read_comma_list note_gpu "${1#*=}"
}

# shellcheck disable=SC2329 # read_comma_list calls it.
note_gpu() {
  model=${1#*_}
  case $gpu_flag in
    *-include-ptx) remove_model "$ptx" "$model" ;;
    *) remove_model "$machine_code" "$model" ;;
  esac
  case $gpu_flag in
    --no-cuda-include-ptx) ptx=$other_models ;;
    --cuda-include-ptx) ptx="$other_models $model" ;;
    --no-*) machine_code=$other_models ;;
    *) machine_code="$other_models $model" ;;
  esac
}
{% if tensorflow?.fork %}

{% include "tensorflow/gpus.sh" %}
{% endif %}

# Without any GPU flag, the toolchain's own GPUs apply.
settle_gpus() {
  case "$ptx " in *" all "*) ptx=${machine_code:-'{{ gpu_machine_code }}'} ;; esac
{% if tensorflow?.fork %}
  # TensorFlow links and describes its kernels by its own list, so the two must be the same.
  asked=''
  for arch in $machine_code; do asked="$asked,sm_$arch"; done
  for arch in $ptx; do asked="$asked,compute_$arch"; done
  [ -z "$asked" ] || names_our_gpus "${asked#,}" || refuse_gpus "this command" "${asked#,}"
  answered=${TF_CUDA_COMPUTE_CAPABILITIES-}
  [ -z "$answered" ] || names_our_gpus "$answered" || refuse_gpus "the answer to ./configure" "$answered"
  machine_code='{{ gpu_machine_code }}' ptx='{{ gpu_ptx }}'
{% else %}
  [ -n "$machine_code$ptx" ] || machine_code='{{ gpu_machine_code }}' ptx='{{ gpu_ptx }}'
{% endif %}
}
