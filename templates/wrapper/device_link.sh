# Relocatable device code is linked once, for the whole program or shared library. The result goes
# first, so that it draws the members that it needs out of static libraries.
link_device_code() {
  output=a.out count=0
  read_arguments note_output "$@"
  check_path_for_nvcc "$output"
  case $output in /*) scratch=$output.device-link ;; *) scratch=./$output.device-link ;; esac
  command -p rm -rf "$scratch" && command -p mkdir "$scratch" || exit
  trap 'command -p rm -rf "$scratch"' EXIT
  read_arguments note_link_input "$@"
  if [ $count != 0 ]; then
    run_device_linker
    set -- "$scratch/linked.o" "$@"
  fi
  (run_host_compiler "$@")
  exit
}

# shellcheck disable=SC2329 # read_arguments calls it.
note_output() {
  case $1 in -o) output=$2 ;; -o?*) output=${1#-o} ;; esac
}

# nvcc gets each file under a plain name, with an ending that it knows.
# shellcheck disable=SC2329 # read_arguments calls it.
note_link_input() {
  case $1 in
    -DFORGE_DEVICE_LINK=*) gpu_option "--cuda-gpu-arch=${1#*=}" ;;
    -*) ;;
    *.o | *.a | *.lo)
      command -p grep -qsF __nv_relfatbin -- "$1" || return 0
      case $1 in *.o) ending=o ;; *) ending=a ;; esac
      count=$((count + 1))
      command -p ln -s "$(command -p readlink -f -- "$1")" "$scratch/input-$count.$ending" || exit
      ;;
  esac
}

run_device_linker() {
  settle_gpus
  set +f
  set -- -dlink -Xcompiler -fPIC -o "$scratch/linked.o" "$scratch"/input-*
  for arch in ${machine_code:-$ptx}; do
    case $arch in *[!0-9a-z]*) fail "sm_$arch is not a GPU architecture." ;; esac
    for input in "$scratch"/input-*; do check_compiled_for "$arch" "$input"; done
    set -- "$@" "-gencode=arch=compute_$arch,code=sm_$arch"
  done
  "$bin/nvcc" "$@" >&2 || exit
}

# nvcc would leave out the kernels of a file that has none for this GPU, and still succeed.
check_compiled_for() {
  [ -x "$cuda/bin/cuobjdump" ] || fail "a device link needs cuobjdump, which this toolkit lacks. Install it, then run sysroot-forge sync."
  model=${1%%[a-z]*}
  for has in $("$cuda/bin/cuobjdump" -lelf -lptx "$2" | command -p sed -n 's/.*\.sm_\([0-9]*\).*/\1/p'); do
    [ $((has / 10)) != $((model / 10)) ] || [ "$has" -gt "$model" ] || return 0
  done
  fail "$(command -p readlink -- "$2") was compiled for other GPUs than sm_$1, which it is linked for. Give every target with relocatable device code the same --cuda-gpu-arch in its copts, or none."
}
