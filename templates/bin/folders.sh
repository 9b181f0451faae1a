# ---- Folders that a command line must not search, or not so early.
# A first pass over the arguments calls note_folder. If that sets hosts_flag or pythons_include_dir, mend_folders
# makes a second pass, which rewrites the arguments.

# note_folder FLAG FOLDER
# Remembers what a flag that names a folder means for the rest of the command.
note_folder() {
{% if prefixes %}
  case $1:$2 in
    # setuptools passes -I ENVIRONMENT/include/python3.X. The variable gets ENVIRONMENT/include.
    -I:*/include/python[23]*) pythons_include_dir=${2%/*} ;;
    # The project may link libraries of its own, and those libraries may need a prefix's newer C++ runtime.
    -L:*) uses_own_libraries=1 ;;
  esac
{% endif %}
  if names_hosts_folder "$1" "$2"; then hosts_flag="$1 $2"; fi
}

# names_hosts_folder FLAG VALUE
# Whether the flag adds a folder of this machine's glibc to a search.
names_hosts_folder() {
  # A path below the current folder belongs to the project, and Bazel passes hundreds of such paths.
  case $2 in /* | *../*) ;; *) return 1 ;; esac
  case $1 in
    -I | -isystem | -iquote | -idirafter | -cxx-isystem | -isystem-after)
      is_same_folder "$2" /usr/include /usr/include/x86_64-linux-gnu
      ;;
    # GCC looks for its own headers below this prefix.
    -iprefix) is_same_folder "${2}include" /usr/include ;;
    -L | -B | -rpath-link)
      is_same_folder "$2" /usr/lib /usr/lib64 /usr/lib/x86_64-linux-gnu /lib /lib64 /lib/x86_64-linux-gnu
      ;;
    *) return 1 ;;
  esac
}

# is_same_folder FOLDER CANDIDATE...
is_same_folder() {
  folder=$1
  shift
  for candidate; do
    # shellcheck disable=SC3013 # Every shell has -ef.
    [ "$folder" -ef "$candidate" ] && return
  done
  return 1
}

# Fills the list MENDED with these arguments, as they should have been.
mend_folders() {
  # In a container such a flag names the target's own folders, and many projects pass one. So it is no error.
  [ -z "$hosts_flag" ] || printf '%s: warning: ignoring %s: %s\n' "${0##*/}" "$hosts_flag" \
    "it names this machine's own files, which are not {{ target.name }}'s. Remove the flag. A library that {{ target.name }} lacks comes from \`sysroot-forge make\` with --package or --prefix." >&2
  mended_size=0
  start_lists MENDED
  read_arguments mend_flag "$@"
  # read_arguments leaves a last flag that lacks its value in waiting_flag.
  [ -z "$waiting_flag" ] || fail "$waiting_flag needs a value."
}

# mend_flag [-Xlinker|-Xpreprocessor] FLAG [VALUE]
# read_arguments calls this for each flag. The flag goes into MENDED, unless it names a folder of the host's.
mend_flag() {
  case $1 in
    -Xlinker | -Xpreprocessor) names_hosts_folder "$2" "${3-}" && return ;;
    -*) names_hosts_folder "$1" "${2-}" && return ;;
  esac
{% if prefixes %}
  # setuptools passes on conda's `-isystem ENVIRONMENT/include`, which the user never asked for.
  # That flag stays, but the prefixes go before it, so that their headers win over conda's.
  if [ "$1" = -isystem ] && is_same_folder "$2" "$pythons_include_dir"; then
    append MENDED{% for prefix in prefixes %} -isystem "${root}{{ prefix.folder }}/include"{% endfor %}
  fi
{% endif %}
  # The words of response files go onto the command line, and Linux limits its size.
  # file_depth is 0 outside response files.
  words="$*"
  mended_size=$((mended_size + ${{ "{#" }}words}))
  if [ $mended_size -gt 1000000 ] && [ "$file_depth" != 0 ]; then
    fail "the response files are too long to be passed on with other folders. Remove ${hosts_flag:-"-isystem $pythons_include_dir"}."
  fi
  append_flag MENDED "$@"
}
