# For LLVM's source coverage, Bazel calls its gcov to merge the profiles.
[ "${1-}" != merge ] || exec "$payload/{{ paths.clang_bin }}/llvm-profdata-{{ clang_major }}" "$@"
exec "$payload/{{ paths.clang_bin }}/llvm-cov-{{ clang_major }}" gcov "$@"
