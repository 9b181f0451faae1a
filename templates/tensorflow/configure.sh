#!/bin/sh
# Runs this fork's ./configure with every answer that the {{ config }} toolchain knows, and turns the
# toolchain on. Variables that you have set win, such as PYTHON_BIN_PATH or CC_OPT_FLAGS.
# {{ notice }}
set -euf

fail() {
  printf 'configure-tensorflow: %s\n' "$1" >&2
  exit 1
}

toolchain=$(dirname -- "$(readlink -f -- "$0")")
fork=${toolchain%/{{ bazel.package_path }}}
if [ "$fork" = "$toolchain" ] || [ ! -f "$fork/configure" ]; then
  fail "this folder is not {{ bazel.package_path }} in a TensorFlow checkout. Run \`sysroot-forge make\` again where it is now."
fi
# This says what to do if the payload is missing.
"$toolchain/bin/cc" --version >/dev/null
{% if variables.paths %}
case $toolchain in
  *[[:space:],\"\'\`\$\\]*) fail "TensorFlow's CUDA rules would misread the path $toolchain. Move the checkout." ;;
esac
grep -qsF -- "$toolchain" "$toolchain/local.bazelrc" ||
  fail "the toolchain's paths are not this machine's. Run: sysroot-forge sync $toolchain"
{% endif %}
{% if cuda %}

{% include "tensorflow/gpus.sh" %}

check_gpus() { [ -z "$2" ] || names_our_gpus "$2" || refuse_gpus "$1" "$2"; }
check_gpus TF_CUDA_COMPUTE_CAPABILITIES "${TF_CUDA_COMPUTE_CAPABILITIES-}"
check_gpus HERMETIC_CUDA_COMPUTE_CAPABILITIES "${HERMETIC_CUDA_COMPUTE_CAPABILITIES-}"
export {{ tensorflow.gpu_variable }}={{ tensorflow.gpus }}
{% else %}
[ "${TF_NEED_CUDA:-0}" = 0 ] || fail "TF_NEED_CUDA is set, and this toolchain has no CUDA. Unset it, or run make again with --cuda."
{% endif %}

# answer NAME VALUE
answer() {
  given=$(printenv "$1") || given=''
  export "$1=${given:-$2}"
}

overrides='# Written by configure-tensorflow: the Python, and your variables where they differ from the toolchain.'
{% if variables.fixed or variables.paths %}

# The same for a variable that the rc files set too. Yours must come after theirs.
setting() {
  answer "$1" "$2"
  [ -n "$given" ] && [ "$given" != "$2" ] || return 0
  case $given in
    *[\'\\[:cntrl:]]*) fail "$1 holds a quote, backslash or line break, which an rc file cannot. Use another path." ;;
  esac
  printf 'configure-tensorflow: using your %s=%s instead of %s\n' "$1" "$given" "$2" >&2
  for command in build build:{{ config }}{% for name in cuda_configs %} build:{{ name }}{% endfor %}; do
    overrides="$overrides
$command '{{ env_flag }}=$1=$given'"
  done
}
{% endif %}

answer PYTHON_BIN_PATH "$(command -v python3 || command -v python)"
[ -x "$PYTHON_BIN_PATH" ] || fail "there is no Python at '$PYTHON_BIN_PATH'. Set PYTHON_BIN_PATH to the whole path of the one to build for."
{% if bazel.has_repo_env %}

{% include "tensorflow/python.sh" %}

{% endif %}
{% if bazel.needs_python_command %}
command -v python >/dev/null ||
  fail "this release's Bazel starts its Python tools as 'python', which is not on PATH. Add your Python's bin folder to PATH, or install python-is-python3."
{% endif %}
{% if compiler.clang %}
answer CLANG_COMPILER_PATH "$toolchain/bin/clang"
{% endif %}
{% for name, value in variables.answers %}
answer {{ name }} {{ value }}
{% endfor %}
{% for name, value in variables.fixed %}
setting {{ name }} '{{ value }}'
{% endfor %}
{% for name, path in variables.paths %}
setting {{ name }} "$toolchain/{{ path }}"
{% endfor %}

cd "$fork"

# However this script ends before ./configure has finished, the earlier settings come back.
# After a kill that cannot be caught, the saved file is still there, and this run keeps that file.
earlier_settings=$toolchain/local/earlier.bazelrc
mkdir -p "$toolchain/local"
touch .tf_configure.bazelrc
[ -e "$earlier_settings" ] || cp .tf_configure.bazelrc "$earlier_settings"
restore_earlier_settings() {
  cat "$earlier_settings" >.tf_configure.bazelrc
  rm "$earlier_settings"
  echo 'configure-tensorflow: ./configure did not finish, so the earlier settings stay. Mend what it says above, and run this again.' >&2
}
trap restore_earlier_settings EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# Any other question gets its default.
: >.tf_configure.bazelrc
./configure "$@" </dev/null
# Without a Bazel, some releases stop with exit 0. The oldest never write this file.
if [ ! -s .tf_configure.bazelrc ] && grep -qsF .tf_configure.bazelrc configure configure.py; then exit 1; fi

printf '%s\n' "$overrides" >"$toolchain/local/overrides.bazelrc"
printf '\n%s\n' 'import {{ in_workspace }}/default.bazelrc' >>.tf_configure.bazelrc
trap - EXIT
rm "$earlier_settings"
grep -Eqs '^[[:space:]]*(try-)?import[[:space:]]+.?{{ in_workspace | replace(from=".", to="[.]") | replace(from="+", to="[+]") }}/toolchain\.bazelrc' .bazelrc ||
  printf '\n%s\n' '{{ import_line }}' >>.bazelrc

printf '\n%s\n\n' 'Every build in this checkout now uses the {{ config }} toolchain.'
{% if cuda %}
if [ "$TF_NEED_CUDA" != 0 ]; then
  cat <<'STEPS'
{% set for_gpu = true %}
{% include "tensorflow/build-steps.txt" %}
STEPS
  exit
fi
{% endif %}
cat <<'STEPS'
{% set for_gpu = false %}
{% include "tensorflow/build-steps.txt" %}
STEPS
