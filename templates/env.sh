# shellcheck shell=sh
# `. ./env.sh` makes CMake, Meson, autotools, setuptools and Cargo build for {{ config }}.
# {{ notice }}

# bash and zsh say which file they are reading. In other shells, read it from its own folder.
# shellcheck disable=SC3028
for forge_root in "${BASH_SOURCE-}" "$0" ./env.sh; do
  forge_root=$(CDPATH='' cd -- "$(dirname -- "$forge_root")" >/dev/null 2>&1 && pwd -P) || continue
  [ ! -e "$forge_root/payload/{{ stamp }}" ] || break
done
if [ ! -e "$forge_root/payload/{{ stamp }}" ]; then
  echo "env.sh: the payload was not found. Run \`sysroot-forge sync\`. A shell other than bash or zsh must read this file from its own folder." >&2
  return 1
fi
case $forge_root in
  *[[:space:]\"\'\`\$\\\&\;\|\<\>\(\)\#\*\?:]*)
    printf '%s\n' "env.sh: build tools pass CC to a shell, which would misread $forge_root. Move the toolchain." >&2
    return 1
    ;;
esac

# Another toolchain's env.sh may have been read before. What it set must go, and the user's own settings must stay.
forge_earlier=${CMAKE_TOOLCHAIN_FILE-}
forge_earlier=${forge_earlier%/toolchain.cmake}
if [ -n "$forge_earlier" ] && [ "${CMAKE-}" = "$forge_earlier/bin/cmake_for_meson" ]; then
  if [ "${CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER-}" = "$forge_earlier/bin/cc" ]; then
    [ "${CARGO_BUILD_TARGET-}" != aarch64-unknown-linux-gnu ] || unset CARGO_BUILD_TARGET
    [ "${HOST_CC-}" != cc ] || unset HOST_CC
    [ "${HOST_CXX-}" != c++ ] || unset HOST_CXX
    unset FORGE_CROSS_ARCH FORGE_CROSS_FILE
  fi
  for forge_name in CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER \
    {{ optional_variables | join(sep=" ") }}; do
    eval "forge_value=\${$forge_name-}"
    case ${forge_value-} in "$forge_earlier"/*) unset "$forge_name" ;; esac
  done
fi
[ "${TORCH_CUDA_ARCH_LIST-}" != "${FORGE_TORCH_GPUS-}" ] || unset TORCH_CUDA_ARCH_LIST
unset FORGE_TORCH_GPUS
forge_users_bindgen_flags=${BINDGEN_EXTRA_CLANG_ARGS-}
forge_users_bindgen_flags=${forge_users_bindgen_flags#"${FORGE_BINDGEN_FLAGS-}"}
forge_users_bindgen_flags=${forge_users_bindgen_flags# }

export CC="$forge_root/bin/cc" CXX="$forge_root/bin/c++" CPP="$forge_root/bin/cpp"
export AR="$forge_root/bin/ar" RANLIB="$forge_root/bin/ranlib" NM="$forge_root/bin/nm" LD="$forge_root/bin/ld"
export STRIP="$forge_root/bin/strip" OBJCOPY="$forge_root/bin/objcopy" OBJDUMP="$forge_root/bin/objdump"
{% for name, path in components.environment %}
export {{ name }}="$forge_root/{{ path }}"
{% endfor %}
{% if cuda %}
[ -n "${TORCH_CUDA_ARCH_LIST-}" ] || export FORGE_TORCH_GPUS="{{ cuda.torch_gpus }}"
export TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST:-$FORGE_TORCH_GPUS}"
{% endif %}
export LDSHARED="$CC -shared" LDCXXSHARED="$CXX -shared"
export CMAKE_TOOLCHAIN_FILE="$forge_root/toolchain.cmake" CMAKE="$forge_root/bin/cmake_for_meson"
export CARGO_TARGET_{{ target.arch | upper }}_UNKNOWN_LINUX_GNU_LINKER="$CC"
{% if target.arch != "x86_64" %}
export CARGO_BUILD_TARGET={{ target.arch }}-unknown-linux-gnu HOST_CC=cc HOST_CXX=c++
# A Python from `sysroot-forge venv` reads these, and then builds modules for {{ target.arch }}.
export FORGE_CROSS_ARCH={{ target.arch }} FORGE_CROSS_FILE="$forge_root/meson.ini"
{% endif %}
export PKG_CONFIG_LIBDIR="{% for dir in pkg_config_dirs %}$forge_root/{{ dir }}{% if not loop.last %}:{% endif %}{% endfor %}"
unset PKG_CONFIG_PATH PKG_CONFIG_SYSROOT_DIR

# bindgen reads headers with the host's libclang, which must see the same headers as the compiler.
forge_cxx="$forge_root/payload/{{ paths.cxx_headers }}"
export FORGE_BINDGEN_FLAGS="--target={{ target.arch }}-unknown-linux-gnu --sysroot=$forge_root/payload/{{ paths.sysroot }}\
 -stdlib++-isystem$forge_cxx -stdlib++-isystem$forge_cxx/{{ triple }} -stdlib++-isystem$forge_cxx/backward\
{% for prefix in prefixes %}
 -isystem$forge_root/{{ prefix.folder }}/include\
{% endfor %}
{% for dir in target.include_dirs %}
 -idirafter$forge_root/payload/{{ paths.sysroot }}/{{ dir }}\
{% endfor %}
{% for dir in components.include_dirs %}
 -idirafter$forge_root/{{ dir }}\
{% endfor %}
 -idirafter$forge_root/payload/{{ paths.runtime_include }} -Wno-unused-command-line-argument"
export BINDGEN_EXTRA_CLANG_ARGS="$FORGE_BINDGEN_FLAGS${forge_users_bindgen_flags:+ $forge_users_bindgen_flags}"

unset forge_root forge_earlier forge_name forge_value forge_cxx forge_users_bindgen_flags
