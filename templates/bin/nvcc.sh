
# NVIDIA's nvcc, with the toolchain's compiler and GPUs unless the command line names others.
prepare_nvcc
has_compiler='' has_gpus='' takes_one_gpu=''

# shellcheck disable=SC2329 # read_nvcc_arguments calls it.
note_nvcc_flag() {
  case $1 in
    -ccbin) has_compiler=1 ;;
    -arch | -code | -gencode) has_gpus=1 ;;
    -E | -ptx | -cubin | -optix-ir | -ltoir) takes_one_gpu=1 ;;
  esac
}
read_nvcc_arguments note_nvcc_flag "$@"

[ -n "$has_compiler" ] || set -- -ccbin "$bin/g++" "$@"
if [ -z "$has_gpus" ]; then
  machine_code='{{ gpu_machine_code }}' ptx='{{ gpu_ptx }}'
  if [ -n "$takes_one_gpu" ]; then
    models=${machine_code:-$ptx}
    first_model=${models%% *}
    set -- "$@" "-arch=sm_$first_model"
  else
    for arch in $machine_code; do set -- "$@" "-gencode=arch=compute_$arch,code=sm_$arch"; done
    for arch in $ptx; do set -- "$@" "-gencode=arch=compute_$arch,code=compute_$arch"; done
  fi
fi
exec "$cuda/bin/nvcc" {% if compiler.clang %}-allow-unsupported-compiler {% endif %}"$@"
