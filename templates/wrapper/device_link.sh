# Runs a link that has -DFORGE_DEVICE_LINK, and never returns. Relocatable device code is GPU code that calls across
# files. It is linked once, for the whole program or shared library. The result goes first, so that it draws the
# members that it needs out of static libraries.
link_device_code() {
  # A worker of Bazel's remote execution may have no mkdir, so the scratch files lie beside the output.
  scratch=${output:-a.out}.device-link input_count=0
  check_path_for_nvcc "$scratch"
  case $scratch in /*) ;; *) scratch=./$scratch ;; esac
  trap remove_scratch_files EXIT

  read_arguments note_link_gpu "$@"
  # This sets machine_code and ptx, two lists of GPU numbers such as 75.
  settle_gpus
  link_gpus=${machine_code:-$ptx}
  start_lists DEVICE_LINK
  for gpu in $link_gpus; do
    case $gpu in *[!0-9a-z]*) fail "sm_$gpu is not a GPU architecture." ;; esac
    append DEVICE_LINK "-gencode=arch=compute_$gpu,code=sm_$gpu"
  done

  read_arguments note_link_input "$@"
  if [ $input_count != 0 ]; then
    # items prints the list in a form that is safe for eval.
    eval "run_device_linker $(items DEVICE_LINK)"
    set -- "$scratch-all.o" "$@"
  fi
  # run_host_compiler replaces its shell, which would skip the trap. So it gets a subshell.
  (run_host_compiler "$@")
  exit
}

# A remote worker that has no rm discards these files itself.
# shellcheck disable=SC2329 # The trap calls it.
remove_scratch_files() {
  set +f
  [ ! -x /bin/rm ] || /bin/rm -f "$scratch"-*.[oa]
}

# note_link_gpu FLAG [VALUE]
# A link does not see a target's copts, so defs.bzl repeats each GPU as -DFORGE_DEVICE_LINK=sm_NN in its linkopts.
# shellcheck disable=SC2329 # read_arguments calls it.
note_link_gpu() {
  case $1:${2-} in -D:FORGE_DEVICE_LINK=*) gpu_option "--cuda-gpu-arch=${2#*=}" ;; esac
}

# shellcheck disable=SC2329 # read_arguments calls it.
note_link_input() {
  case $1 in
    -*) return ;;
    *.o) ending=o ;;
    # Bazel gives the ending .lo to the archive of a library with alwayslink.
    *.a | *.lo) ending=a ;;
    *) return ;;
  esac
  # objdump fails if the file lacks this section. Its text is of no interest.
  _=$("$payload/{{ paths.binutils }}/objdump" -h -j __nv_relfatbin "$1" 2>&1) || return 0
  input_count=$((input_count + 1)) input=$1
  case $1 in
    # nvcc needs a plain name, with an ending that it knows. objcopy serves as cp, which a remote worker may lack.
    *.lo | *[!A-Za-z0-9_./+~-]*)
      input=$scratch-$input_count.$ending
      "$payload/{{ paths.binutils }}/objcopy" "$1" "$input" || exit
      ;;
  esac
  check_compiled_for_link_gpus "$input" "$1"
  append DEVICE_LINK "$input"
}

run_device_linker() {
  "$bin/nvcc" -dlink -Xcompiler -fPIC -o "$scratch-all.o" "$@" >&2 || exit
}

# check_compiled_for_link_gpus FILE NAME
# nvcc would leave out the kernels of a file that has none for a GPU, and still succeed.
# shellcheck disable=SC2329 # note_link_input calls it.
check_compiled_for_link_gpus() {
  [ -x "$cuda/bin/cuobjdump" ] || fail "a device link needs cuobjdump, which this toolkit lacks. Install it, then run sysroot-forge sync."
  listing=$("$cuda/bin/cuobjdump" -lelf -lptx "$1")
  for gpu in $link_gpus; do
    listing_serves "${gpu%%[a-z]*}" ||
      fail "$2 was compiled for other GPUs than sm_$gpu, which it is linked for. Give every target with relocatable device code the same --cuda-gpu-arch in its copts, or none."
  done
}

# listing_serves GPU
# Whether $listing, with names such as x.sm_75.cubin, has code for this GPU. Code serves a GPU of its own major
# version that is no older: 70 serves 70 and 75, but not 61 or 80.
# shellcheck disable=SC2329 # check_compiled_for_link_gpus calls it.
listing_serves() {
  for entry in $listing; do
    case $entry in *.sm_[0-9]*) ;; *) continue ;; esac
    model=${entry##*.sm_}
    model=${model%%[!0-9]*}
    [ $((model / 10)) = $(($1 / 10)) ] && [ "$model" -le "$1" ] && return
  done
  return 1
}
