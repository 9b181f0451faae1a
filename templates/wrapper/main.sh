{% extends "bin/tool.sh" %}
{% block command %}

# The compiler of every Bazel action, and nvcc's -ccbin.
# A call whose last -x is `cuda` compiles CUDA. Any other call becomes the host compiler.

# The C++ driver links the C++ library, which nvcc expects, but it would compile C as C++.
driver=g++ maybe_cuda=
for word; do
  case $word in
    *.c | *.i | *.h) driver=gcc ;;
    cuda | -xcuda | '-x cuda') maybe_cuda=1 ;;
    @*)
      driver=gcc
      # A link's file can hold megabytes, which the shell reads slowly. Without grep it has to.
      command -p grep -Eqs "(^|[[:space:]\"']|-x)cuda([[:space:]\"']|\$)|(^|[[:space:]\"'])@" -- "${word#@}" 2>/dev/null
      [ $? = 1 ] || maybe_cuda=1
      ;;
  esac
done
{% if cuda and cuda.compiler == "nvcc" %}

# Called back by nvcc: add the flags that were kept from it. See the end of this file.
if [ -n "${FORGE_HOST-}" ]; then
  case " $* " in
    *" -E "*"-D__CUDACC__ "*) eval "set -- $FORGE_PREPROCESSOR \"\$@\" $FORGE_FORCED_HEADERS" ;;
  esac
  eval "run_compiler gcc \"\$@\" $FORGE_HOST"
fi
{% endif %}

[ -n "$maybe_cuda" ] || run_compiler "$driver" "$@"

{% include "wrapper/arguments.sh" %}

{% if not cuda %}
option() { :; }
read_arguments "$@"
[ "$language" = cuda ] || run_compiler "$driver" "$@"
fail "this toolchain has no CUDA. Run \`sysroot-forge make {{ target.name }}\` again with --cuda VERSION or --cuda PATH."
{% else %}
# A list is a string of references to numbered variables, so `eval` never sees an argument's text.
count=0
append() {
  list=$1
  shift
  for item; do
    count=$((count + 1))
    export "FORGE_$count=$item"
    eval "$list=\"\$$list \\\"\\\$FORGE_$count\\\"\""
  done
}

{% if cuda.compiler == "nvcc" %}
{% include "wrapper/nvcc.sh" %}
{% else %}
{% include "wrapper/clang.sh" %}
{% endif %}
{% endif %}
{% endblock command %}
