#!/bin/sh
# {{ notice }}
{% if identity %}
# ccache and sccache tell compilers apart by their bytes: {{ identity | truncate(length=32, end="") }}
{% endif %}
self=$0
[ -f "${self%/*}/forge.sh" ] || self=$(command -p readlink -f -- "$0")
# shellcheck source-path=SCRIPTDIR
. "${self%/*}/forge.sh"
{% block command %}
{% if tool == "cc" or tool == "gcc" or tool == "clang" %}
run_compiler gcc "$@"
{% elif tool == "c++" or tool == "g++" or tool == "clang++" %}
run_compiler g++ "$@"
{% elif tool == "cpp" %}
run_compiler cpp "$@"
{% elif tool == "gcov" and compiler.clang %}
exec "$payload/clang/bin/llvm-cov-{{ clang_major }}" gcov "$@"
{% elif tool == "gcov" %}
exec "$payload/gcc/bin/{{ triple }}-gcov" "$@"
{% elif tool == "ld" %}
exec "$payload/gcc/{{ triple }}/bin/ld" --sysroot="$sysroot" -L"$payload/runtime/lib" \
  {% for dir in target.library_dirs %}-L"$sysroot/{{ dir }}" {% endfor %}"$@"
{% elif tool == "nvcc" %}
prepare_nvcc
case " $*" in
  *" -ccbin"* | *" --compiler-bindir"*) ;;
  *) set -- -ccbin "$bin/g++" "$@" ;;
esac
exec "$cuda/bin/nvcc" {% if compiler.clang %}-allow-unsupported-compiler {% endif %}"$@"
{% else %}
exec "$payload/gcc/{{ triple }}/bin/{{ tool }}" "$@"
{% endif %}
{% endblock command %}
