
# The compiler of every Bazel action, for C and C++ alike, and a -ccbin for nvcc.
# A call whose last -x is `cuda` compiles CUDA, and a link with -DFORGE_DEVICE_LINK links device code
# first. Any other call becomes the host compiler.

# The C++ driver would compile C as C++. It would also make every program need libgcc_s, and Bazel links
# C through a response file. So in these cases the C driver runs, and a link is given the C++ library here.
run_host_compiler() {
  driver=g++
  [ -z "$has_c_source$has_c_header$has_response_file" ] || driver=gcc
  if [ -n "$has_c_source$has_response_file" ] && [ -n "$is_plain_link" ]; then
    set -- "$@" {% if compiler.clang %}--start-no-unused-arguments {% endif %}-Wl,--push-state,--as-needed -lstdc++ -Wl,--pop-state
    note_library_name stdc++
  fi
  run_surveyed_compiler "$@"
}

survey "$@"
# Bazel's parse_headers wants this file, for which -fsyntax-only writes nothing.
case $output in bazel-out/*.processed) : >"$output" ;; esac
is_plain_link=1
[ -z "$stops_before_link$is_partial_link$omits_default_libraries" ] || is_plain_link=''

{% if not cuda %}
[ "$language" = cuda ] || run_host_compiler "$@"
fail "this toolchain has no CUDA. Run \`sysroot-forge make {{ target.name }}\` again with --cuda VERSION or --cuda PATH."
{% else %}
[ "$language" = cuda ] || [ -n "$links_device_code" ] || run_host_compiler "$@"
[ -z "$waiting_flag" ] || fail "$waiting_flag needs a value."

{% include "wrapper/gpus.sh" %}

{% include "wrapper/device_link.sh" %}

if [ "$language" != cuda ]; then
  [ -z "$is_plain_link" ] || link_device_code "$@"
  run_host_compiler "$@"
fi

{% if cuda.compiler == "nvcc" %}
{% include "wrapper/nvcc.sh" %}
{% else %}
{% include "wrapper/clang.sh" %}
{% endif %}
{% endif %}
