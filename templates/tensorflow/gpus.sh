# Whether a list in one of TensorFlow's spellings, such as 7.0,8.0 or sm_70,compute_80, names the
# toolchain's GPUs: all of them, and no other.
names_our_gpus() {
  named=' ' IFS=', '
  for gpu in $1; do
    case $gpu in
      compute_*) ours=' {{ gpu_ptx }} ' gpu=${gpu#compute_} ;;
      *.*) ours=' {{ gpu_machine_code }} ' gpu=${gpu%%.*}${gpu#*.} ;;
      *) ours=' {{ gpu_machine_code }} ' gpu=${gpu#sm_} ;;
    esac
    case $ours in *" $gpu "*) named="$named$gpu " ;; *) named=' ' && break ;; esac
  done
  unset IFS
  ours='{{ gpu_machine_code }}'
  for gpu in $ours; do
    case $named in *" $gpu "*) ;; *) return 1 ;; esac
  done
}

# refuse_gpus WHO LIST
refuse_gpus() {
  fail "$1 names the GPUs $2, but this toolchain was made for {{ cuda.gpu_archs | join(sep=",") }}.
Only --gpu-arch chooses them. Run \`sysroot-forge make\` again with the ones that you want, or leave
that setting out; then run configure-tensorflow."
}
