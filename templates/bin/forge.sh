# shellcheck shell=sh disable=SC2154 # The script that reads this file sets $self.
# {{ notice }}
# Every tool here starts by reading this file, so the sysroot and the runtime are chosen once.

# A relative path stays relative, so Bazel's caches can be shared between machines.
bin=${self%/*}
case $bin in
  bin) root= ;;
  */bin) root=${bin%bin} ;;
  *) root=$bin/../ ;;
esac
payload=${root}payload
sysroot=$payload/{{ paths.sysroot }}
{% if cuda %}
cuda=${root}{{ cuda_dir }}
{% endif %}

fail() {
  printf '%s: %s\n' "${0##*/}" "$1" >&2
  exit 1
}

[ -e "$payload/{{ stamp }}" ] ||
  fail "the toolchain's payload is missing or stale. Run: sysroot-forge sync ${root:-.}"

# Each of these could bring in the host's headers, libraries or tools.
unset CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH OBJC_INCLUDE_PATH OBJCPLUS_INCLUDE_PATH \
  LIBRARY_PATH LPATH COMPILER_PATH GCC_EXEC_PREFIX GCC_ROOT BINUTILS_ROOT GCC_COMPARE_DEBUG \
  DEPENDENCIES_OUTPUT SUNPRO_DEPENDENCIES LD_LIBRARY_PATH LD_RUN_PATH GNUTARGET LDEMULATION \
  CCC_OVERRIDE_OPTIONS COLLECT_GCC_OPTIONS COLLECT_LTO_WRAPPER CONDA_BUILD_SYSROOT

# The user's words are split in several places below, and must never be taken for patterns.
set -f
newline='
'

{% include "bin/response_files.sh" %}

{% include "bin/spellings.sh" %}

{% include "bin/arguments.sh" %}

{% include "bin/lists.sh" %}

{% include "bin/survey.sh" %}

{% include "bin/folders.sh" %}

{% include "bin/run_path.sh" %}

{% include "bin/compiler.sh" %}
{% if cuda %}

# nvcc joins its steps into shell commands, with paths in double quotes.
check_path_for_nvcc() {
  case $1 in
    *[\$\`\"\\]* | *"$newline"*) fail "nvcc would let a shell expand the path $1. Use one without \$, \`, \", \\ or a line break." ;;
  esac
}

prepare_nvcc() {
  check_path_for_nvcc "$bin"
  [ -x "$cuda/bin/nvcc" ] || fail "nvcc is missing. Run: sysroot-forge sync ${root:-.}"
  unset NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS NVCC_CCBIN INCLUDES SYSTEM_INCLUDES LIBRARIES \
    CUDAFE_FLAGS PTXAS_FLAGS OCG_FLAGS NVVM_FLAGS NVLINK_FLAGS NVASM_FLAGS NVDISASM_FLAGS \
    LLVMC_FLAGS LLVMDIS_FLAGS
}
{% endif %}
