machine_code='' ptx=''

# Sets $rest to the architectures of list $1 without $2, which may be `all`.
without() {
  rest=''
  for arch in $1; do
    [ "$2" = all ] || [ "$arch" = "${2#*_}" ] || rest="$rest $arch"
  done
}

# Notes a flag such as --cuda-gpu-arch=sm_70,sm_80.
gpu_option() {
  set -- "${1%%=*}" "${1#*=},"
  while [ -n "$2" ]; do
    gpu=${2%%,*}
    case $1 in
      --cuda-include-ptx) without "$ptx" "$gpu" && ptx="$rest ${gpu#*_}" ;;
      --no-cuda-include-ptx) without "$ptx" "$gpu" && ptx=$rest ;;
      --no-*) without "$machine_code" "$gpu" && machine_code=$rest ;;
      *) without "$machine_code" "$gpu" && machine_code="$rest ${gpu#*_}" ;;
    esac
    set -- "$1" "${2#*,}"
  done
}
{% if tensorflow?.fork %}

{% include "tensorflow/gpus.sh" %}
{% endif %}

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
