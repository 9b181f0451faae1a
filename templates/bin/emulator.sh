#!/bin/sh
# {{ notice }}
# emulator PROGRAM [ARG...]
# Runs one of this toolchain's {{ target.arch }} programs on this machine. CMake and Meson run tests through this script.
self=$0
# shellcheck source-path=SCRIPTDIR
. "${self%/*}/forge.sh"
[ $# != 0 ] || fail "name a program to run."

# CMake also sends the host's programs here, such as Python.
case $("$bin/readelf" -h "$1" 2>/dev/null) in
  *AArch64*) ;;
  *) exec "$@" ;;
esac

qemu=$(command -v qemu-{{ target.arch }}-static || command -v qemu-{{ target.arch }}) ||
  fail "running {{ target.arch }} programs here needs QEMU. Install qemu-user-static."

# The program may change its folder before it opens a library, so these paths are absolute.
top=$(CDPATH='' cd -- "${root:-.}" && pwd -P)
sysroot=$top/payload/{{ paths.sysroot }}
libraries={% for dir in target.library_dirs %}$sysroot/{{ dir }}:{% endfor %}$top/payload/stand-ins:$top/payload/{{ paths.runtime_shared }}
{% for prefix in prefixes %}
{% for dir in prefix.library_dirs %}
libraries=$libraries:$top/{{ dir }}
{% endfor %}
{% endfor %}

# The program names its loader in /lib, and QEMU looks for that path below a folder of our choice.
loaders_root=$(mktemp -d) || exit
trap 'rm -rf "$loaders_root"' EXIT
trap 'exit 130' HUP INT TERM
ln -s "$sysroot/{{ target.library_dirs | first }}" "$loaders_root/lib" || exit
QEMU_LD_PREFIX=$loaders_root LD_LIBRARY_PATH=$libraries "$qemu" "$@"
