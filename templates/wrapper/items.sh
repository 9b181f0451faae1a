# Prints a reference to each item of these lists, for `eval`.
items() {
  for list; do
    eval "count=\${FORGE_${list}_COUNT-}"
    case $count in '' | *[!0-9]*) count=0 ;; esac
    index=0
    while [ $index -lt "$count" ]; do
      index=$((index + 1))
      printf ' "$%s"' "FORGE_${list}_$index"
    done
  done
}
