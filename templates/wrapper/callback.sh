{% include "bin/prologue.sh" %}

# crosstool_wrapper_driver_is_not_gcc names this script as nvcc's host compiler, and exports the
# lists PREPROCESSOR, FORCED_HEADERS and HOST. They hold the flags that were withheld from nvcc, and this
# script adds those flags to the command that nvcc gives it.

preprocesses='' reads_cuda=''
# shellcheck disable=SC2329 # read_arguments calls it.
note_step() {
  case $1:${2-} in
    -E:) preprocesses=1 ;;
    -D:__CUDACC__) reads_cuda=1 ;;
  esac
}
read_arguments note_step "$@"

# nvcc's later steps compile text that is already preprocessed.
if [ -n "$preprocesses" ] && [ -n "$reads_cuda" ]; then
  eval "set -- $(items PREPROCESSOR) \"\$@\" $(items FORCED_HEADERS)"
fi
eval "set -- \"\$@\" $(items HOST)"
run_compiler gcc "$@"
