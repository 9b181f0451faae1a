start_lists FLAGS
log=''

# Clang reads these command lines itself, apart from the flags meant for nvcc.
# shellcheck disable=SC2329 # read_arguments calls it.
sort_flag() {
  case $1 in
    -x) ;;
    --cuda_log) log=1 ;;
    -nvcc_options)
      case $2 in
        ftz=true) append FLAGS -fgpu-flush-denormals-to-zero ;;
        relocatable-device-code=true) append FLAGS -fgpu-rdc ;;
      esac
      ;;
    --cuda-gpu-arch=* | --offload-arch=* | --no-cuda-gpu-arch=* | --no-offload-arch=* | \
      --cuda-include-ptx=* | --no-cuda-include-ptx=*) gpu_option "$1" ;;
    *) append_flag FLAGS "$@" ;;
  esac
}

read_arguments sort_flag "$@"
settle_gpus
append FLAGS --no-cuda-include-ptx=all
for arch in $machine_code $ptx; do append FLAGS "--cuda-gpu-arch=sm_$arch"; done
for arch in $ptx; do append FLAGS "--cuda-include-ptx=sm_$arch"; done
# The C++ library would declare functions on __float128, which GPUs lack.
append FLAGS -U__FLOAT128__ -U__SIZEOF_FLOAT128__
eval "set -- -x cuda --cuda-path=\"\$cuda\" -Wno-unknown-cuda-version -fPIC $(items FLAGS)"
[ -z "$log" ] || printf '%s\n' "clang++ $*" >&2
run_compiler g++ "$@"
