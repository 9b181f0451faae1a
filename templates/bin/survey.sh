# ---- The survey: what a command line asks for.

# survey ARGUMENT...
# shellcheck disable=SC2034 # The wrapper reads some of these variables.
survey() {
  # What is made.
  output='' stops_before_link='' is_partial_link='' is_static='' is_library=''
  # From what.
  language='' has_c_source='' has_c_header='' links_device_code='' omits_default_libraries=''
  uses_openmp='' uses_openacc='' uses_shared_runtime='' uses_static_unwinder='' used_library_dirs=''
  uses_own_libraries=''
  # How.
  flushes_on_purpose='' allows_undefined='' linker='' linker_script='' wants_debug_info='' splits_debug_info=''
  # Which folders are searched.
  hosts_flag='' pythons_include_dir=''
  read_arguments note_flag "$@"
}

# shellcheck disable=SC2034 # The wrapper reads some of these variables.
note_flag() {
  case $1 in
    [!-]*) note_file "$1" ;;
    -D) case $2 in FORGE_DEVICE_LINK*) links_device_code=1 ;; esac ;;
    -[ILB] | -i*) note_folder "$1" "${2-}" ;;
    -W*) ;;
    -Xlinker) note_linker_flag "$2" "${3-}" ;;
    -Xpreprocessor) note_folder "$2" "${3-}" ;;
    -l) note_library_name "$2" ;;
    -o) output=$2 ;;
    -x) language=$2 ;;
    -[cSEM] | -MM | -fsyntax-only) stops_before_link=1 ;;
    -r) is_partial_link=1 ;;
    -static | -static-pie) is_static=1 ;;
    -shared) is_library=1 ;;
{% if not compiler.clang %}
    # GCC obeys only the last of -shared, -pie and -no-pie.
    -pie | -no-pie) is_library='' ;;
    -fprofile-instr-generate*)
      fail "GCC has no $1, which LLVM's source coverage needs. Use gcov's coverage, or make the toolchain with --clang."
      ;;
{% endif %}
    -nostdlib | -nostdlib++ | -nodefaultlibs) omits_default_libraries=1 ;;
    -fopenmp | -fopenmp=*) uses_openmp=1 ;;
    -fno-openmp) uses_openmp='' ;;
    -fopenacc) uses_openacc=1 ;;
    -fno-openacc) uses_openacc='' ;;
    -ftree-parallelize-loops=*) uses_shared_runtime=1 ;;
    -fuse-ld=*) linker=${1#*=} ;;
    -mdaz-ftz) flushes_on_purpose=1 ;;
    -g | -g[1-3] | -ggdb | -ggdb[1-3] | -gdwarf) wants_debug_info=1 ;;
    -g0 | -ggdb0) wants_debug_info='' ;;
    -gsplit-dwarf) splits_debug_info=1 ;;
    -gno-split-dwarf) splits_debug_info='' ;;
    -print-file-name=lib*san.so) print_preloaded_library "${1#*=}" ;;
  esac
}

# note_linker_flag FLAG VALUE
# shellcheck disable=SC2034 # Only mold cares about the script.
note_linker_flag() {
  case $1:$2 in
    [!-]*) note_file "$1" ;;
    -l:*) note_library_name "$2" ;;
    -L:* | -rpath-link:*) note_folder "$1" "$2" ;;
    -T:* | -dT:*) linker_script=$2 ;;
    -r: | -Ur:) is_partial_link=1 ;;
    -shared:) is_library=1 ;;
    -z:undefs | --unresolved-symbols:ignore-all | --unresolved-symbols:ignore-in-object-files | \
      --warn-unresolved-symbols:) allows_undefined=1 ;;
    -z:defs | --no-undefined: | --unresolved-symbols:*) allows_undefined='' ;;
  esac
}

# shellcheck disable=SC2034 # The wrapper reads these variables.
note_file() {
  case $1 in
    *.o) ;;
    *.c | *.i) has_c_source=1 ;;
    *.h) has_c_header=1 ;;
    *.so | *.so.*) note_library_path "$1" ;;
  esac
}

# This is the answer to -print-file-name for a sanitizer's shared library, which is not among the linker's.
print_preloaded_library() {
  [ -e "$payload/{{ paths.runtime_preload }}/$1" ] || return 0
  printf '%s\n' "$(real_path "$payload/{{ paths.runtime_preload }}")/$1"
  exit
}
