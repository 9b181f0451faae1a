flags='' has_arch='' log=''

# Clang reads these command lines itself, apart from the flags meant for nvcc.
option() {
  case $1 in
    --cuda_log) log=1 ;;
    -nvcc_options)
      case $2 in
        ftz=true) append flags -fgpu-flush-denormals-to-zero ;;
        relocatable-device-code=true) append flags -fgpu-rdc ;;
      esac
      ;;
    --cuda-gpu-arch=* | --offload-arch=*) has_arch=1 && append flags "$1" ;;
    *) append flags "$@" ;;
  esac
}

read_arguments "$@"
[ "$language" = cuda ] || run_compiler "$driver" "$@"
[ -z "$pending" ] || fail "$pending needs a value."
if [ -z "$has_arch" ]; then
  append flags --no-cuda-include-ptx=all
{% for arch in gpu_archs %}
  append flags --cuda-gpu-arch=sm_{{ arch.number }}{% if arch.ptx %} --cuda-include-ptx=sm_{{ arch.number }}{% endif %}
{% endfor %}
fi
# The C++ library would declare functions on __float128, which GPUs lack.
append flags -U__FLOAT128__ -U__SIZEOF_FLOAT128__
eval "set -- -x cuda --cuda-path=\"\$cuda\" -Wno-unknown-cuda-version -fPIC $flags"
[ -z "$log" ] || printf '%s\n' "clang++ $*" >&2
run_compiler g++ "$@"
