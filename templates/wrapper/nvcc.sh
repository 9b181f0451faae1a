FORGE_PREPROCESSOR='' FORGE_FORCED_HEADERS='' FORGE_HOST=''
nvcc_flags='' sources='' dropped='' unsafe='' log=''
stage=-c output='' standard='' level='' dependencies='' dependency_file='' machine_code='' ptx=''

# Each option once. nvcc passes these to a shell unquoted, so they must be plain.
nvcc_options=' '
nvcc_option() {
  case $1 in *[!A-Za-z0-9_=,.:+/%\ -]*) unsafe=$1 ;; esac
  case $nvcc_options in *" $1 "*) return ;; esac
  nvcc_options="$nvcc_options$1 "
  append nvcc_flags "$1"
}

# Sets $rest to the architectures of list $1 without $2, which may be `all`.
without() {
  rest=
  for arch in $1; do
    [ "$2" = all ] || [ "$arch" = "${2#*_}" ] || rest="$rest $arch"
  done
}

option() {
  value=${1#*=}
  case $1 in
    -c) ;;
    -E) stage=-E ;;
    -S) stage=--ptx ;;
    -o) output=$2 ;;
    -o*) output=${1#-o} ;;
    -MD | -MMD) dependencies=$1 ;;
    -MF) dependency_file=$2 ;;
    -MF*) dependency_file=${1#-MF} ;;
    -M[TQ]) check_path_for_nvcc "$2" && append nvcc_flags -MT "$2" ;;
    -std=* | --std=*) standard=$value ;;
    -O*) level=$1 ;;
    --cuda_log) log=1 ;;
    -nvcc_options)
      case $2 in
        relaxed-constexpr) nvcc_option --expt-relaxed-constexpr ;;
        *) nvcc_option "--${2#--}" ;;
      esac
      ;;
    -Xcuda-fatbinary) nvcc_option "--fatbin-options=$2" ;;
    -Xcuda-ptxas) nvcc_option "--ptxas-options=$2" ;;
    -fcuda-rdc | -fgpu-rdc) nvcc_option --relocatable-device-code=true ;;
    -fcuda-flush-denormals-to-zero | -fgpu-flush-denormals-to-zero) nvcc_option --ftz=true ;;
    --cuda-gpu-arch=* | --offload-arch=*) without "$machine_code" "$value" && machine_code="$rest ${value#*_}" ;;
    --no-cuda-gpu-arch=*) without "$machine_code" "$value" && machine_code=$rest ;;
    --cuda-include-ptx=*) without "$ptx" "$value" && ptx="$rest ${value#*_}" ;;
    --no-cuda-include-ptx=*) without "$ptx" "$value" && ptx=$rest ;;
    # Kernels were never built with these. nvcc cannot parse the newer intrinsics, its generated
    # code warns, and link-time optimisation merges symbols that must stay apart.
    -march=* | -mavx* | -msse* | -mfma* | -mf16c | -mamx* | -fno-exceptions | -Werror | -Werror=* | \
      -pedantic* | -Wpedantic | -flto | -flto=* | -MP | --cuda-* | -fcuda-*) dropped="$dropped $1" ;;
    -include* | -imacros*) append FORGE_FORCED_HEADERS "$@" ;;
    -[DUI]* | -isystem* | -iquote* | -idirafter*) append FORGE_PREPROCESSOR "$@" ;;
    -*) append FORGE_HOST "$@" ;;
    *) append sources "$1" ;;
  esac
}

set -f
append FORGE_PREPROCESSOR -D_FORCE_INLINES
read_arguments "$@"
[ "$language" = cuda ] || run_compiler "$driver" "$@"
[ -z "$pending" ] || fail "$pending needs a value."
append FORGE_PREPROCESSOR -I .
{% if tensorflow and tensorflow.version is from("2.16") %}
nvcc_option --expt-extended-lambda
nvcc_option --expt-relaxed-constexpr
{% endif %}
{% if compiler.clang %}
nvcc_option -allow-unsupported-compiler
{% endif %}

[ -n "$machine_code$ptx" ] || machine_code='{{ gpu_machine_code }}' ptx='{{ gpu_ptx }}'
case "$ptx " in *" all "*) ptx=$machine_code ;; esac
for arch in $machine_code; do nvcc_option "-gencode=arch=compute_$arch,code=sm_$arch"; done
for arch in $ptx; do nvcc_option "-gencode=arch=compute_$arch,code=compute_$arch"; done

{% if compiler.clang %}
# Older nvcc would parse as C++14 what Clang has preprocessed as C++17.
standard=${standard:-gnu++17}
{% endif %}
# nvcc knows fewer spellings than the host compiler, which gets the original.
case ${standard#*++} in
  '') ;;
  0x) nvcc_option -std=c++11 ;;
  1y) nvcc_option -std=c++14 ;;
  1z) nvcc_option -std=c++17 ;;
  2a) nvcc_option -std=c++20 ;;
  *) nvcc_option "-std=c++${standard#*++}" ;;
esac
case $level in -O[0-3]) nvcc_option "$level" ;; esac
append FORGE_HOST ${standard:+"-std=$standard"} ${level:+"$level"} -fPIC
{% if not compiler.clang %}
# With -g, nvcc would list the working folder as a dependency.
append FORGE_HOST -fno-working-directory
{% endif %}

[ -z "$unsafe" ] || fail "nvcc would let a shell expand $unsafe. Its options may hold only letters, digits, spaces and _=,.:+/%-"
prepare_nvcc
eval "set -- $sources"
for path in "$@" "$output" "$dependency_file"; do check_path_for_nvcc "$path"; done
eval "set -- -x cu -ccbin \"\$self\" $nvcc_flags $sources"

# nvcc would reorder the host's flags, split them at commas and let a shell expand them. So they
# travel in the environment, and this script adds them when nvcc calls it as the host compiler.
export FORGE_PREPROCESSOR FORGE_FORCED_HEADERS FORGE_HOST

{% if cuda.version is from("10.2") %}
[ -z "$dependencies" ] || set -- "$@" "$dependencies" ${dependency_file:+-MF "$dependency_file"}
# Temporary files get fixed names beside the output, so the object is the same in every run.
case $stage$output in -c/dev/*) ;; -c*) set -- "$@" -objtemp ;; esac
{% else %}
# This nvcc cannot compile and list dependencies in one run.
[ -z "$dependencies" ] || "$cuda/bin/nvcc" "$@" -M -o "${dependency_file:-${output%.*}.d}" || exit
{% endif %}
set -- "$cuda/bin/nvcc" "$@" $stage ${output:+-o "$output"}
if [ -n "$log" ]; then
  printf '%s\n' "$*"
  eval "printf ' %s' 'host compiler flags:' $FORGE_PREPROCESSOR $FORGE_FORCED_HEADERS $FORGE_HOST"
  printf '\n dropped:%s\n' "${dropped:- nothing}"
fi >&2
exec "$@"
