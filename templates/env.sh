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

export CC="$forge_root/bin/cc" CXX="$forge_root/bin/c++" CPP="$forge_root/bin/cpp"
export AR="$forge_root/bin/ar" RANLIB="$forge_root/bin/ranlib" NM="$forge_root/bin/nm" LD="$forge_root/bin/ld"
export STRIP="$forge_root/bin/strip" OBJCOPY="$forge_root/bin/objcopy" OBJDUMP="$forge_root/bin/objdump"
{% for name, path in components.environment %}
export {{ name }}="$forge_root/{{ path }}"
{% endfor %}
{% if cuda %}
export TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST:-{{ cuda.torch_gpus }}}"
{% endif %}
export LDSHARED="$CC -shared" LDCXXSHARED="$CXX -shared"
export CMAKE_TOOLCHAIN_FILE="$forge_root/toolchain.cmake" CMAKE="$forge_root/bin/cmake_for_meson"
export CARGO_TARGET_{{ target.arch | upper }}_UNKNOWN_LINUX_GNU_LINKER="$CC"
{% if target.arch != "x86_64" %}
export CARGO_BUILD_TARGET={{ target.arch }}-unknown-linux-gnu HOST_CC=cc HOST_CXX=c++
{% endif %}
export PKG_CONFIG_LIBDIR="{% for dir in pkg_config_dirs %}$forge_root/{{ dir }}{% if not loop.last %}:{% endif %}{% endfor %}"
unset forge_root PKG_CONFIG_PATH PKG_CONFIG_SYSROOT_DIR
