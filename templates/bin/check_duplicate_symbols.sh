
# check_duplicate_symbols LIBRARY OUTPUT
# The check of Bazel's cc_static_library. A partial link of every member finds the duplicates, and names their objects.
(run_compiler gcc -r -nostdlib -Wl,--whole-archive "$1" -Wl,--no-whole-archive -o "$2") ||
  fail "the objects in $1 cannot be linked together. To allow duplicate symbols, give its rule features = [\"-symbol_check\"]."
: >"$2"
