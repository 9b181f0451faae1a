# ---- Lists of words. A list is a row of numbered variables, so `eval` sees their names and never a word's text.

start_lists() {
  for list; do eval "FORGE_${list}_COUNT=0"; done
}

# append LIST WORD...
append() {
  list=$1
  shift
  eval "count=\$FORGE_${list}_COUNT"
  # shellcheck disable=SC2034 # eval reads it.
  for item; do
    count=$((count + 1))
    eval "FORGE_${list}_$count=\$item FORGE_${list}_COUNT=$count"
  done
}

# append_flag LIST FLAG...
# Appends a flag, in the form in which read_arguments hands it to a visitor, as words that the compiler accepts.
append_flag() {
  # Each pattern is the number of parameters, the flag, and the words after the flag.
  case $#:$2:${3-}${4-} in
    3:-[DUI]:?*) append "$1" "$2$3" ;;
    # Each word needs its own -Xlinker or -Xpreprocessor. The form -Wp would split a word at a comma.
    4:-Xlinker:* | 4:-Xpreprocessor:*,*) append "$1" "$2" "$3" "$2" "$4" ;;
    # Clang knows the preprocessor's -MD only in this form.
    4:-Xpreprocessor:*) append "$1" "-Wp,$3,$4" ;;
    *) append "$@" ;;
  esac
}

# for_each_variable COMMAND LIST...
# Runs the command with the name of each variable that holds a word of these lists.
for_each_variable() {
  action=$1
  shift
  for list; do
    eval "count=\${FORGE_${list}_COUNT-}"
    case $count in '' | *[!0-9]*) count=0 ;; esac
    index=0
    while [ $index -lt "$count" ]; do
      index=$((index + 1))
      "$action" "FORGE_${list}_$index"
    done
  done
}

# Prints a reference to each word of these lists, for `eval "set -- ..."`.
items() {
  for_each_variable print_reference "$@"
}

print_reference() {
  printf ' "$%s"' "$1"
}
