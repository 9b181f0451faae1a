{% include "bin/prologue.sh" %}

# crosstool_wrapper_driver_is_not_gcc names this script as nvcc's host compiler, and sets every list
# that it reads. It adds the flags that were kept from nvcc.

{% include "wrapper/items.sh" %}

case " $* " in
  *" -E "*"-D__CUDACC__ "*) eval "set -- $(items PREPROCESSOR) \"\$@\" $(items FORCED_HEADERS)" ;;
esac
eval "set -- \"\$@\" $(items HOST)"
run_compiler gcc "$@"
