# nvcc would reorder the host's flags, split them at commas and let a shell expand them. So the first
# three lists travel in the environment, and host_compiler_for_nvcc adds them when nvcc calls it.
start_lists PREPROCESSOR FORCED_HEADERS HOST NVCC SOURCES
dropped='' unsafe_option='' log='' stage=-c output='' standard='' optimisation=''
dependencies='' dependency_file=''
{% if cuda.has_source_path_option %}
source_file=''
{% endif %}

# Gives nvcc an option once. nvcc passes its options to a shell unquoted, so they must be plain.
nvcc_options=' '
nvcc_option() {
  case $1 in *[!A-Za-z0-9_=,.:+/%\ -]*) unsafe_option=$1 ;; esac
  case $nvcc_options in *" $1 "*) return ;; esac
  nvcc_options="$nvcc_options$1 "
  append NVCC "$1"
}

# shellcheck disable=SC2329 # read_arguments calls it.
sort_flag() {
  case $1 in
    -c | -x) ;;
    -E) [ "$stage" = -M ] || [ "$stage" = -MM ] || stage=-E ;;
    -S) stage=--ptx ;;
    -M | -MM) stage=$1 ;;
    -o) output=$2 ;;
    -MD | -MMD) dependencies=$1 ;;
    -MF) dependency_file=$2 ;;
    -M[TQ]) check_path_for_nvcc "$2" && append NVCC -MT "$2" ;;
    -std=*++*) standard=${1#*=} ;;
    -O*) optimisation=$1 ;;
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
    --cuda-gpu-arch=* | --offload-arch=* | --no-cuda-gpu-arch=* | --no-offload-arch=* | \
      --cuda-include-ptx=* | --no-cuda-include-ptx=*) gpu_option "$1" ;;
    # Kernels were never built with the following flags. nvcc cannot parse the newer intrinsics,
    # its generated code warns, and link-time optimisation merges symbols that must stay apart.
    -march=* | -mavx* | -msse* | -mfma* | -mf16c | -mamx* | -fno-exceptions | -Werror | -Werror=* | -std=* | \
      -pedantic* | -Wpedantic | -flto | -flto=* | -MP | --cuda-* | -fcuda-*) dropped="$dropped $1" ;;
    # Clang would apply Bazel's layering_check to the files that nvcc generates.
    -fmodule-name=* | -fmodule-map-file=* | -fmodules-strict-decluse) dropped="$dropped $1" ;;
    -include | -imacros) append_flag FORCED_HEADERS "$@" ;;
    -[DUI] | -isystem | -iquote | -idirafter | -iprefix | -iwithprefix*) append_flag PREPROCESSOR "$@" ;;
    -*) append_flag HOST "$@" ;;
    *)
      check_path_for_nvcc "$1"
      append SOURCES "$1"
{% if cuda.has_source_path_option %}
      source_file=$1
{% endif %}
      ;;
  esac
}

# TensorFlow's own wrapper adds this macro and the current folder, and its sources are built with both.
append PREPROCESSOR -D_FORCE_INLINES
read_arguments sort_flag "$@"
append PREPROCESSOR -I .
{% if tensorflow?.needs_experimental_nvcc_flags %}
nvcc_option --expt-extended-lambda
nvcc_option --expt-relaxed-constexpr
{% endif %}
{% if compiler.clang %}
nvcc_option -allow-unsupported-compiler
{% endif %}
{% if cuda.has_source_path_option %}

# nvcc names anonymous namespaces and relocatable code after the source's absolute path, which differs
# in every sandbox. Under Bazel the relative path is just as unique. nvcc's shell must not expand the path.
case $output:$source_file in
  *:*[!A-Za-z0-9_./+~@-]*) ;;
  bazel-out/*) append NVCC "-Xcudafe=--orig_src_path_name=$source_file" "-Xcicc=--orig_src_path_name=$source_file" ;;
esac
{% endif %}

# This call settles $machine_code and $ptx, the lists of GPU models that get each kind of code.
settle_gpus
for arch in $machine_code; do nvcc_option "-gencode=arch=compute_$arch,code=sm_$arch"; done
for arch in $ptx; do nvcc_option "-gencode=arch=compute_$arch,code=compute_$arch"; done

{% if compiler.clang %}
# Older nvcc would parse as C++14 what Clang has preprocessed as C++17.
standard=${standard:-gnu++17}
{% endif %}
{% if cuda.has_cxx20 %}{% set newest = 20 %}{% elif cuda.has_cxx17 %}{% set newest = 17 %}{% else %}{% set newest = 14 %}{% endif %}
# nvcc knows fewer spellings than the host compiler, which gets the original.
case ${standard#*++} in
  '') year='' ;;
  98 | 03) year=03 ;;
  0x | 11) year=11 ;;
  1y | 14) year=14 ;;
  1z | 17) year=17 ;;
  2a | 20) year=20 ;;
  2[3-9b-z]) year=23 ;;
  *) fail "-std=$standard is not a C++ standard. This nvcc knows them up to c++{{ newest }}." ;;
esac
# nvcc parses what the host compiler has preprocessed, so both must stay within what nvcc knows.
if [ "${year:-0}" -gt {{ newest }} ]; then
  dropped="$dropped -std=$standard" year={{ newest }} standard=${standard%++*}++{{ newest }}
fi
[ -z "$year" ] || nvcc_option "-std=c++$year"
case $optimisation in -O[0-3]) nvcc_option "$optimisation" ;; esac
append HOST ${standard:+"-std=$standard"} ${optimisation:+"$optimisation"} -fPIC
{% if not compiler.clang %}
# With -g, nvcc would list the working folder as a dependency.
append HOST -fno-working-directory
{% endif %}

[ -z "$unsafe_option" ] || fail "nvcc would let a shell expand $unsafe_option. Its options may hold only letters, digits, spaces and _=,.:+/%-"
prepare_nvcc
export FORGE_PREPROCESSOR_COUNT FORGE_FORCED_HEADERS_COUNT FORGE_HOST_COUNT
for_each_variable export PREPROCESSOR FORCED_HEADERS HOST
for path in "$output" "$dependency_file"; do check_path_for_nvcc "$path"; done
eval "set -- -x cu -ccbin \"\$bin/host_compiler_for_nvcc\" $(items NVCC SOURCES)"

# With -M or -MM, the list of dependencies is the only output, so it goes to the file that -MF names.
case $stage in -M*) output=${dependency_file:-$output} dependencies='' ;; esac
{% if cuda.has_dependency_flags %}
[ -z "$dependencies" ] || set -- "$@" "$dependencies" ${dependency_file:+-MF "$dependency_file"}
# Temporary files get fixed names beside the output, so the object is the same in every run.
# An output such as /dev/null is excepted.
case $stage$output in -c/dev/*) ;; -c*) set -- "$@" -objtemp ;; esac
{% else %}
# This nvcc cannot compile and list dependencies in one run, or leave out the system's headers.
[ -z "$dependencies" ] || "$cuda/bin/nvcc" "$@" -M -o "${dependency_file:-${output%.*}.d}" || exit
[ "$stage" != -MM ] || stage=-M
{% endif %}
set -- "$cuda/bin/nvcc" "$@" "$stage" ${output:+-o "$output"}
if [ -n "$log" ]; then
  printf '%s\n' "$*"
  eval "printf ' %s' 'host compiler flags:' $(items PREPROCESSOR FORCED_HEADERS HOST)"
  printf '\n dropped:%s\n' "${dropped:- nothing}"
fi >&2
exec "$@"
