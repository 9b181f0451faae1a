prepare_nvcc
has_compiler='' has_gpus='' takes_one_gpu=''

note_options() {
  for word; do
    case ${word%%=*} in
      -ccbin | --compiler-bindir) has_compiler=1 ;;
      -arch | --gpu-architecture | -code | --gpu-code | -gencode | --generate-code) has_gpus=1 ;;
      -E | --preprocess | -ptx | --ptx | -cubin | --cubin | -optix-ir | --optix-ir | -ltoir | --ltoir) takes_one_gpu=1 ;;
    esac
  done
}

note_options "$@"
before=''
set -f
for argument; do
  case $before=$argument in
    -optf=* | --options-file=* | *=-optf=* | *=--options-file=*)
      # shellcheck disable=SC2046 # Only the names of the options matter here.
      note_options $(command -p tr -d "\"'\r" 2>/dev/null <"${argument#-*=}")
      ;;
  esac
  before=$argument
done

[ -n "$has_compiler" ] || set -- -ccbin "$bin/g++" "$@"
if [ -z "$has_gpus" ]; then
  machine_code='{{ gpu_machine_code }}' ptx='{{ gpu_ptx }}'
  if [ -n "$takes_one_gpu" ]; then
    arch=${machine_code:-$ptx}
    set -- "$@" "-arch=sm_${arch%% *}"
  else
    for arch in $machine_code; do set -- "$@" "-gencode=arch=compute_$arch,code=sm_$arch"; done
    for arch in $ptx; do set -- "$@" "-gencode=arch=compute_$arch,code=compute_$arch"; done
  fi
fi
exec "$cuda/bin/nvcc" {% if compiler.clang %}-allow-unsupported-compiler {% endif %}"$@"
