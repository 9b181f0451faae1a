exec "$payload/{{ paths.binutils }}/ld" --sysroot="$sysroot" -L"$payload/{{ paths.runtime_lib }}" \
  {% for dir in target.library_dirs %}-L"$sysroot/{{ dir }}" {% endfor %}"$@"
