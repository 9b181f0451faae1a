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

{% include "bin/survey.sh" %}

# run_compiler gcc|g++|cpp|gfortran ARGUMENT...
run_compiler() {
  driver=$1
  shift
  before='' output='' in_file='' hosts_flag='' used_dirs='' uses_shared=''
  is_library='' needs_no_loader='' flushes_on_purpose='' allows_undefined=''
{% if compiler.clang %}
  build_id=sha1
{% endif %}
  [ "$driver" != gfortran ] || uses_shared=1
{% if compiler.shared_runtime %}
  [ "$driver" != g++ ] || uses_shared=1
{% endif %}
{% if components.linker %}
  linker=mold script=''
{% endif %}
  survey "$@"
{% if components.linker %}
  [ -z "$script" ] || [ "$linker" != mold ] ||
    fail "mold cannot follow a linker script that places sections, as $script asks. Add -fuse-ld=bfd to this link."
{% endif %}
  [ -z "$hosts_flag" ] || run_without_hosts_folders "$@"

  # These start files are empty. With the real ones, loading a library that was built with
  # -ffast-math or -mpc32 changes the arithmetic of the whole process.
  [ -z "$is_library" ] || [ -n "$flushes_on_purpose" ] || set -- -B"$payload/{{ paths.runtime_lib }}/for-libraries" "$@"
  [ -z "$uses_shared" ] || used_dirs="payload/{{ paths.runtime_shared }} $used_dirs"
  if [ -n "$used_dirs" ] && [ -z "$needs_no_loader" ]; then
    # shellcheck disable=SC2016 # Once it is shipped, the libraries lie beside it or in lib.
    run_path='$ORIGIN:$ORIGIN/../lib'
    for dir in $used_dirs; do add_run_path "$dir"; done
{% if compiler.clang %}
    set -- "$@" --start-no-unused-arguments -Xlinker -rpath="$run_path" --end-no-unused-arguments
{% else %}
    set -- "$@" -run-path="$run_path"
{% endif %}
  fi
  start_compiler "$@"
}

# runtime/lib comes first: its linker scripts and stubs stand for libc, libstdc++ and libgcc_s.
{% if compiler.clang %}
# GNU ld lets a version script name what is not defined, and projects rely on that. lld must be told.
{% endif %}
start_compiler() {
{% if compiler.clang %}
  exec "$payload/{{ paths.clang_bin }}/clang-{{ clang_major }}" --driver-mode="$driver" --no-default-config \
    --start-no-unused-arguments --target={{ triple }} -fuse-ld=lld \
    --gcc-install-dir="$payload/{{ paths.gcc_lib }}" \
    -Wl,--undefined-version ${build_id:+"-Wl,--build-id=$build_id"} \
{% else %}
  case $bin in
    *%*) fail "GCC would misread the % in $bin. Call it by a path that has none." ;;
    *\\* | *'
'*) fail "GCC would misread the backslash or line break in $bin. Call it by a path that has none." ;;
  esac
  [ "$driver" = gfortran ] || set -- -fno-canonical-system-headers "$@"
  exec "$payload/{{ paths.gcc_bin }}/{{ triple }}-$driver" -specs="$bin/gcc.specs" \
    -static-libasan -static-liblsan -static-libtsan -static-libubsan \
{% if components.linker %}
    -B"${root}{{ components.linker }}" \
{% endif %}
{% endif %}
    -no-canonical-prefixes --sysroot="$sysroot" \
    ${allows_undefined:+-L"$payload/{{ paths.runtime_lib }}/undefs"} -L"$payload/{{ paths.runtime_lib }}" \
{% for dir in target.library_dirs %}
    -B"$sysroot/{{ dir }}" \
{% endfor %}
{% for dir in target.include_dirs %}
    -idirafter "$sysroot/{{ dir }}" \
{% endfor %}
{% for dir in components.library_dirs %}
    -B"${root}{{ dir }}" \
{% endfor %}
{% for dir in components.include_dirs %}
    -idirafter "${root}{{ dir }}" \
{% endfor %}
    -idirafter "$payload/{{ paths.runtime_include }}" {% if compiler.clang %}--end-no-unused-arguments "$@" --start-no-unused-arguments{% else %}"$@"{% endif %}{% for prefix in prefixes %} \
    -isystem "${root}{{ prefix.folder }}/include"{% for dir in prefix.library_dirs %} -L"${root}{{ dir }}"{% endfor %}{% endfor %}{% if compiler.clang %} \
    {% for dir in target.library_dirs %}-L"$sysroot/{{ dir }}" {% endfor %}{% for dir in components.library_dirs %}-L"${root}{{ dir }}" {% endfor %}--end-no-unused-arguments{% endif %}
}
{% if cuda %}

# nvcc joins its steps into shell commands, with paths in double quotes.
check_path_for_nvcc() {
  case $1 in
    *[\$\`\"\\]* | *'
'*) fail "nvcc would let a shell expand the path $1. Use one without \$, \`, \", \\ or a line break." ;;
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
