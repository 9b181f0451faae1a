# ---- The compiler's command line: the user's arguments, unchanged where possible, and the toolchain's flags.

# run_compiler gcc|g++|cpp|gfortran ARGUMENT...
run_compiler() {
  driver=$1
  shift
  survey "$@"
  run_surveyed_compiler "$@"
}

# Runs $driver with arguments that `survey` has read.
run_surveyed_compiler() {
{% if not compiler.openmp %}
  [ -z "$uses_openmp" ] ||
    fail "this Clang's OpenMP library cannot load on {{ target.name }}. Make the toolchain with --clang 18, or with GCC."
{% endif %}
  if [ -n "$hosts_flag$pythons_include_dir" ]; then
    mend_folders "$@"
    eval "set -- $(items MENDED)"
  fi
  # GNU dwp cannot pack DWARF 5, and gdb 13 crashes on the package that LLVM's dwp makes of DWARF 5.
  # This flag comes first, so the user's flags still choose the level, or another version.
  if [ -n "$splits_debug_info" ] && [ -n "$wants_debug_info" ]; then
    set -- -gdwarf-4 "$@"
  fi
  [ -z "$stops_before_link" ] || start_compiler "$@"
  run_link "$@"
}

run_link() {
{% if target.arch != "x86_64" %}
  case $output in
    *-x86_64-linux-gnu.so)
      fail "this Python builds modules for x86_64, but the toolchain is for {{ target.arch }}. Build with \`sysroot-forge wheel\`, or with a Python from \`sysroot-forge venv\`."
      ;;
  esac
{% endif %}
{% if has_component(name="mold") %}
  if [ -n "$linker_script" ] && [ "${linker:-mold}" = mold ]; then
    fail "mold cannot follow a linker script that places sections, such as $linker_script. Add -fuse-ld=bfd to this link."
  fi
{% endif %}
  # The final link would keep the build ID of a part.
  [ -z "$is_partial_link" ] || start_compiler -Wl,--build-id=none "$@"

  # These start files are empty. With the real start files, loading a library that was built with
  # -ffast-math or -mpc32 changes the arithmetic of the whole process.
  if [ -n "$is_library" ] && [ -z "$flushes_on_purpose" ]; then
    set -- -B"$payload/{{ paths.runtime_lib }}/for-libraries" "$@"
  fi
  [ -z "$is_static" ] || start_compiler "$@"

  # An exception cannot pass from one unwinder to another, so the system's unwinder must come first.
  [ -z "$uses_static_unwinder" ] || set -- -lgcc_s "$@"
{% if prefixes %}
  if needs_runtime_of_prefix; then
    set -- -Wl,--allow-shlib-undefined "$@"
  fi
{% endif %}

  case $driver in gfortran{% if compiler.shared_runtime %} | g++{% endif %}) uses_shared_runtime=1 ;; esac
  choose_run_path
  if [ -n "$run_path" ]; then
{% if compiler.clang %}
    set -- "$@" --start-no-unused-arguments -Xlinker -rpath="$run_path" --end-no-unused-arguments
{% else %}
    # gcc.specs defines this flag.
    set -- "$@" -run-path="$run_path"
{% endif %}
  fi
  start_compiler "$@"
}
{% if prefixes %}

# A conda environment has a libstdc++.so.6 of its own, which its C++ libraries need. The linker sees
# only the toolchain's stub of that name, and would report those libraries' references as undefined.
needs_runtime_of_prefix() {
  for library_dir in{% for prefix in prefixes %}{% for dir in prefix.library_dirs %} {{ dir }}{% endfor %}{% endfor %}; do
    [ -e "$root$library_dir/libstdc++.so.6" ] || continue
    # The project's own libraries may need the prefix's. The program must then load the newer runtime first.
    if [ -n "$uses_own_libraries" ] && [ -z "$is_library" ]; then
      use_library_dir "$library_dir"
    fi
    case "$used_library_dirs " in *" $library_dir "*) return 0 ;; esac
  done
  return 1
}
{% endif %}

# runtime/lib comes first: its linker scripts and stubs stand for libc, libstdc++ and libgcc_s.
start_compiler() {
  # A flag of the toolchain's would become the value.
  [ -z "$waiting_flag" ] || fail "$waiting_flag needs a value."
{% if compiler.clang %}
  # This deletes the flag, also from a response file: one unwinder must serve the whole process.
  export CCC_OVERRIDE_OPTIONS='#x-static-libgcc'
  # GNU ld lets a version script name what is not defined, and projects rely on that. lld must be told.
  exec "$payload/{{ paths.clang_bin }}/clang-{{ clang_major }}" --driver-mode="$driver" --no-default-config \
    --start-no-unused-arguments --target={{ triple }} -fuse-ld=lld \
    --gcc-install-dir="$payload/{{ paths.gcc_lib }}" \
    -Wl,--undefined-version,--build-id=sha1 \
{% else %}
  case $bin in
    *%*) fail "GCC would misread the % in $bin. Call it by a path that has none." ;;
    *\\* | *"$newline"*) fail "GCC would misread the backslash or line break in $bin. Call it by a path that has none." ;;
  esac
  [ "$driver" = gfortran ] || set -- -fno-canonical-system-headers "$@"
  exec "$payload/{{ paths.gcc_bin }}/{{ triple }}-$driver" -specs="$bin/gcc.specs" \
    -static-libasan -static-liblsan -static-libtsan -static-libubsan \
{% for dir in components.program_dirs %}
    -B"${root}{{ dir }}" \
{% endfor %}
{% endif %}
    -no-canonical-prefixes --sysroot="$sysroot" \
    ${allows_undefined:+-L"$payload/{{ paths.runtime_lib }}/undefs"} -L"$payload/{{ paths.runtime_lib }}" \
{% for dir in target.library_dirs %}
    -B"$sysroot/{{ dir }}" \
{% endfor %}
{% for dir in target.include_dirs %}
    -idirafter "$sysroot/{{ dir }}" \
{% endfor %}
{% for dir in components.library_dirs %}
    -B"${root}{{ dir }}" \
{% endfor %}
{% for dir in components.include_dirs %}
    -idirafter "${root}{{ dir }}" \
{% endfor %}
    -idirafter "$payload/{{ paths.runtime_include }}" {% if compiler.clang %}--end-no-unused-arguments "$@" --start-no-unused-arguments{% else %}"$@"{% endif %}{% for prefix in prefixes %} \
    -isystem "${root}{{ prefix.folder }}/include"{% for dir in prefix.library_dirs %} -L"${root}{{ dir }}"{% endfor %}{% endfor %}{% if compiler.clang %} \
    {% for dir in target.library_dirs %}-L"$sysroot/{{ dir }}" {% endfor %}{% for dir in components.library_dirs %}-L"${root}{{ dir }}" {% endfor %}--end-no-unused-arguments{% endif %}
}
