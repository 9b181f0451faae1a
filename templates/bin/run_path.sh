# ---- The run path: where the result finds the shared libraries that the target lacks.
# The note_ functions collect the toolchain's folders that a link uses, and choose_run_path then leads to each folder.
# $root is the toolchain's folder. It is empty, or ends in a slash.
{% if shipped_library_dirs %}

SHIPPED_LIBRARY_DIRS='{{ shipped_library_dirs | join(sep=" ") }}'
{% endif %}

# note_library_name NAME
# If the toolchain has the shared library of -lNAME, marks its folder as used. Also notes a static unwinder, before
# which the link must put the system's unwinder.
note_library_name() {
  case $1 in
    :*) library_file=${1#:} ;;
    *) library_file=lib$1.so ;;
  esac
  case $library_file in
    libgcc_eh.*) uses_static_unwinder=1 ;;
{% if compiler.shared_runtime %}
    libstdc++.so) uses_shared_runtime=1 ;;
{% endif %}
{% if compiler.has_static_libatomic %}
    # This GCC has a static libatomic, so the result needs no run path for it.
    libatomic.so) ;;
{% endif %}
    *) [ ! -e "$payload/{{ paths.runtime_shared }}/$library_file" ] || uses_shared_runtime=1 ;;
  esac
{% if shipped_library_dirs %}
  for library_dir in $SHIPPED_LIBRARY_DIRS; do
    [ ! -e "$root$library_dir/$library_file" ] || use_library_dir "$library_dir"
  done
{% endif %}
}

# note_library_path FILE
# If this shared library lies in one of the toolchain's folders, marks that folder as used.
note_library_path() {
{% if prefixes %}
  # This library may be the project's own, and may need a library of a prefix. needs_runtime_of_prefix asks.
  uses_own_libraries=1
{% endif %}
  case $1 in */{{ paths.runtime_shared }}/*) uses_shared_runtime=1 ;; esac
{% if shipped_library_dirs %}
  for library_dir in $SHIPPED_LIBRARY_DIRS; do
    if is_same_folder "${1%/*}" "$root$library_dir"; then use_library_dir "$library_dir"; fi
  done
{% endif %}
}

# Adds a folder, given as a path from the toolchain's folder, to $used_library_dirs unless it is listed already.
use_library_dir() {
  case "$used_library_dirs " in
    *" $1 "*) ;;
    *) used_library_dirs="$used_library_dirs $1" ;;
  esac
}

# Sets $run_path, which stays empty if the result needs no library of the toolchain's.
# shellcheck disable=SC2016 # The loader expands $ORIGIN.
choose_run_path() {
  run_path=''
  if [ -n "$uses_shared_runtime$uses_openmp$uses_openacc" ]; then
    used_library_dirs="payload/{{ paths.runtime_shared }} $used_library_dirs"
  fi
  [ -n "$used_library_dirs" ] || return 0
  # Once the result is shipped, the libraries lie beside it or in lib.
  run_path='$ORIGIN:$ORIGIN/../lib'
  for library_dir in $used_library_dirs; do
    # Bazel starts this script by a relative path, and names an output below bazel-out/CONFIGURATION/bin.
    case $bin:$output in
      [!/]*:bazel-out/*/*/*) add_relative_run_path "$root$library_dir" ;;
      *) add_absolute_run_path "$root$library_dir" ;;
    esac
  done
}

# add_relative_run_path FOLDER
# Adds two paths from the output to FOLDER. Both are relative, because Bazel's outputs must not depend on the machine.
# The first path serves in bazel-out. The second serves in the runfiles, which are the tree of links in which Bazel
# runs a program, with outputs and sources side by side.
# shellcheck disable=SC2016 # The loader expands $ORIGIN.
add_relative_run_path() {
  # The top is bazel-out/CONFIGURATION/bin, which lies three levels below the folder in which Bazel runs this script.
  to_top='$ORIGIN' below_top=${output#bazel-out/*/*/}
  while [ "$below_top" != "${below_top#*/}" ]; do
    to_top=$to_top/.. below_top=${below_top#*/}
  done
  run_path=$run_path:$to_top/../../../$1:$to_top/$1
  # From Bazel 8 on, runfiles hold another repository only beside the main repository.
  case $1 in external/*) run_path=$run_path:$to_top/../${1#external/} ;; esac
}

add_absolute_run_path() {
  real_folder=$(real_path "$1") || fail "$1 is missing. Run: sysroot-forge sync ${root:-.}"
  case $real_folder in *:*) fail "the loader would misread the colon in $real_folder. Use a path that has none." ;; esac
  run_path=$run_path:$real_folder
}

# Prints a folder's absolute path. It changes the current folder, so call it inside $(...).
real_path() {
  CDPATH='' cd -P -- "$1" && pwd -P
}
