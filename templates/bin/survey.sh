# Notes what these arguments ask for. The words of a response file count too.
survey() {
  for word; do
    case $before in -[ILlo] | -isystem) word=$before$word ;; esac
    before=$word
    case $word in
{% if compiler.clang %}
      -r) needs_no_loader=1 build_id='' ;;
{% endif %}
      -c | -S | -E | -M | -MM | {% if not compiler.clang %}-r | {% endif %}-fsyntax-only | -static | -static-pie) needs_no_loader=1 ;;
      -o?*) output=${word#-o} ;;
      -shared) is_library=1 ;;
{% if components.linker %}
      -fuse-ld=*) linker=${word#*=} ;;
      -T | -Wl,-T | -Wl,-T[,/.]* | -Wl,--script* | -Wl,-T*.* | -T*.*) script=$word ;;
{% endif %}
      -mdaz-ftz) flushes_on_purpose=1 ;;
      -Wl,-z,undefs | -Wl,--unresolved-symbols=ignore-all) allows_undefined=1 ;;
      -I/* | -L/* | -isystem/*) is_hosts_folder "$word" && hosts_flag=$word ;;
{% if compiler.openmp %}
      -fopenmp | -fopenmp=* | -fopenacc | -ftree-parallelize-loops=*) uses_shared=1 ;;
{% else %}
      -fopenmp | -fopenmp=*) fail "this Clang's OpenMP library cannot load on {{ target.name }}. Make the toolchain with --clang 18, or with GCC." ;;
{% endif %}
      -lgomp | -lomp | */runtime/shared/*.so*{% if not compiler.has_static_libatomic %} | -latomic{% endif %}) uses_shared=1 ;;
      -lgfortran | -lquadmath) [ ! -e "$payload/{{ paths.runtime_shared }}/lib${word#-l}.so" ] || uses_shared=1 ;;
      -lstdc++) {% if compiler.shared_runtime %}uses_shared=1 {% endif %};;
      -print-file-name=lib[at]san.so) print_preloaded "${word#*=}" ;;
{% if shipped_library_dirs %}
      -l?* | */*.so | */*.so.*) note_library "$word" ;;
{% endif %}
      @*) [ -n "$in_file" ] || [ ! -f "${word#@}" ] || survey_file "${word#@}" ;;
    esac
  done
}

survey_file() {
  in_file=1 named_directly=$hosts_flag hosts_flag=''
  set -f
  # shellcheck disable=SC2046 # A word that had blanks in it is of no interest here.
  survey $(command -p tr -d "\"'\r" <"$1")
  set +f
  [ -z "$hosts_flag" ] || fail "$hosts_flag, in $1, $HOSTS_FOLDER"
  in_file='' hosts_flag=$named_directly
}

HOSTS_FOLDER="names this machine's own files, which are not {{ target.name }}'s. Remove the flag. A library that {{ target.name }} lacks comes from \`sysroot-forge make\` with --package or --prefix."

# Whether an -I, -isystem or -L names a folder of this machine's glibc.
is_hosts_folder() {
  folder=/${1#*/}
  case $folder in /usr/* | /lib*) ;; *) return 1 ;; esac
  case $1 in
    -L*) set -- /usr/lib /usr/lib64 /usr/lib/x86_64-linux-gnu /lib /lib64 /lib/x86_64-linux-gnu ;;
    *) set -- /usr/include /usr/include/x86_64-linux-gnu ;;
  esac
  for own; do
    # shellcheck disable=SC3013 # Every shell has -ef.
    [ "$folder" -ef "$own" ] && return
  done
  return 1
}

# In a container such a flag names the target's own folders, and many projects pass one. So it is left out.
run_without_hosts_folders() {
  printf '%s: warning: ignoring %s: it %s\n' "${0##*/}" "$hosts_flag" "$HOSTS_FOLDER" >&2
  held=''
  for word; do
    shift
    case $held$word in
      -[IL] | -isystem) held=$word && continue ;;
      -I/* | -L/* | -isystem/*) is_hosts_folder "$held$word" || set -- "$@" ${held:+"$held"} "$word" ;;
      *) set -- "$@" ${held:+"$held"} "$word" ;;
    esac
    held=''
  done
  run_compiler "$driver" "$@"
}

print_preloaded() {
  [ ! -e "$payload/{{ paths.runtime_preload }}/$1" ] || exec printf '%s\n' "$(command -p readlink -f -- "$payload/{{ paths.runtime_preload }}")/$1"
}
{% if shipped_library_dirs %}

note_library() {
{% for dir in shipped_library_dirs %}
  is_in "{{ dir }}" "$1" && case $used_dirs in *" {{ dir }} "*) ;; *) used_dirs="$used_dirs {{ dir }} " ;; esac
{% endfor %}
}

# is_in FOLDER -lNAME|FILE
is_in() {
  # shellcheck disable=SC3013 # Every shell has -ef.
  case $2 in
    -l:*) [ -e "$root$1/${2#-l:}" ] ;;
    -l*) [ -e "$root$1/lib${2#-l}.so" ] ;;
    *) [ "${2%/*}" -ef "$root$1" ] ;;
  esac
}
{% endif %}

# Lets the result find the libraries of this folder of the toolchain, where it was built.
# shellcheck disable=SC2016 # The loader expands $ORIGIN.
add_run_path() {
  case $bin:$output in
    [!/]*:bazel-out/*/*/*)
      # Bazel's outputs must not depend on the machine. One path leads from bazel-out, and one from runfiles.
      up='$ORIGIN' below=${output#bazel-out/*/*/}
      while [ "$below" != "${below#*/}" ]; do up=$up/.. below=${below#*/}; done
      run_path=$run_path:$up/../../../$root$1:$up/$root$1
      ;;
    *)
      real=$(command -p readlink -f -- "$root$1")
      case $real in *:*) fail "the loader would misread the colon in $real. Use a path that has none." ;; esac
      run_path=$run_path:$real
      ;;
  esac
}
