
# The compiler of every Bazel action, for C and C++ alike, and a -ccbin for nvcc.
# A call whose last -x is `cuda` compiles CUDA, and a link with -DFORGE_DEVICE_LINK links device code
# first. Any other call becomes the host compiler.

takes_value() {
  case $1 in
    -[xoDUILlBATuez] | -M[FTQ] | -include | --include | -imacros | -isystem | -iquote | -idirafter | -isysroot | \
      -iprefix | -iwithprefix | -iwithprefixbefore | -imultilib | -aux-info | -dumpbase | -dumpdir | -specs | \
      -Xassembler | -Xclang | -Xlinker | -Xpreprocessor | -mllvm | -target | --param | --sysroot | \
      -nvcc_options | -Xcuda-fatbinary | -Xcuda-ptxas) ;;
    *) return 1 ;;
  esac
}

# A link's response file can hold megabytes, which the shell reads slowly. Without grep, any word may be there.
may_hold() {
  command -p grep -Eqs "(^|[[:space:]\"'])($2)([[:space:]\"']|\$)" -- "$1" 2>/dev/null
  [ $? != 1 ]
}

# The C++ driver would compile C as C++. So where there may be C, the C driver runs, and a link
# is given the C++ library here.
driver=g++ maybe_cuda='' may_link='' is_plain_link=1 is_value=''
for word; do
  case $is_value$word in
    1cuda | cuda | -xcuda | '-x cuda') maybe_cuda=1 ;;
    "1$word") ;;
    -DFORGE_DEVICE_LINK*) maybe_cuda=1 ;;
    -c | -S | -E | -M | -MM | -r | -fsyntax-only | -nostdlib* | -nodefaultlibs) is_plain_link='' ;;
    -*) takes_value "$word" && is_value=1 && continue ;;
    @*)
      if [ -f "${word#@}" ]; then
        driver=gcc may_link=1
        may_hold "${word#@}" '(-x)?cuda|@.*|-DFORGE_DEVICE_LINK.*' && maybe_cuda=1
        may_hold "${word#@}" '-[cSEMr]|-MM|-fsyntax-only|-nostdlib(\+\+)?|-nodefaultlibs' && is_plain_link=''
      fi
      ;;
    *.c | *.i) driver=gcc may_link=1 ;;
    *.h) driver=gcc ;;
  esac
  is_value=''
done

run_host_compiler() {
  if [ -n "$may_link" ] && [ -n "$is_plain_link" ]; then
    set -- "$@" {% if compiler.clang %}--start-no-unused-arguments {% endif %}-Wl,--push-state,--as-needed -lstdc++ -Wl,--pop-state
  fi
  run_compiler "$driver" "$@"
}

[ -n "$maybe_cuda" ] || run_host_compiler "$@"

{% include "wrapper/arguments.sh" %}

{% if not cuda %}
read_arguments : "$@"
[ "$language" = cuda ] || run_host_compiler "$@"
fail "this toolchain has no CUDA. Run \`sysroot-forge make {{ target.name }}\` again with --cuda VERSION or --cuda PATH."
{% else %}
{% include "wrapper/gpus.sh" %}

{% include "wrapper/device_link.sh" %}

wants_device_link=''
# shellcheck disable=SC2329 # read_arguments calls it.
note_device_link() {
  case $1 in -DFORGE_DEVICE_LINK*) wants_device_link=$is_plain_link ;; esac
}

read_arguments note_device_link "$@"
if [ "$language" != cuda ]; then
  [ -z "$wants_device_link" ] || link_device_code "$@"
  run_host_compiler "$@"
fi
[ -z "$pending" ] || fail "$pending needs a value."

{% include "wrapper/lists.sh" %}

{% if cuda.compiler == "nvcc" %}
{% include "wrapper/nvcc.sh" %}
{% else %}
{% include "wrapper/clang.sh" %}
{% endif %}
{% endif %}
