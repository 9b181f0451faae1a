# A list is a row of numbered variables, so `eval` sees their names and never an argument's text.
start_lists() {
  for list; do export "FORGE_${list}_COUNT=0"; done
}

# append LIST ITEM...
append() {
  list=$1
  shift
  eval "count=\$FORGE_${list}_COUNT"
  for item; do
    count=$((count + 1))
    export "FORGE_${list}_$count=$item" "FORGE_${list}_COUNT=$count"
  done
}

{% include "wrapper/items.sh" %}
