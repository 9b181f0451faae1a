set -f
newline='
'
blank=' 	'$(printf '\r\f\v')

# read_arguments FUNCTION ARGUMENT...
# Expands response files, notes the language, and calls the function with each flag and its value.
read_arguments() {
  visit=$1 language='' pending='' depth=0
  shift
  for word; do read_word "$word"; done
}

read_word() {
  if [ -n "$pending" ]; then
    if [ "$pending" = -x ]; then language=$1; else "$visit" "$pending" "$1"; fi
    pending=''
    return
  fi
  case $1 in
    -nvcc_options=* | -Xcuda-fatbinary=* | -Xcuda-ptxas=*) "$visit" "${1%%=*}" "${1#*=}" ;;
    -x?*) language=${1#-x} && language=${language# } ;;
    @*) if [ -f "${1#@}" ]; then read_response_file <"${1#@}"; else "$visit" "$1"; fi ;;
    *) if takes_value "$1"; then pending=$1; else "$visit" "$1"; fi ;;
  esac
}

# Splits as GCC does: at blanks, with either kind of quote, and a backslash before anything.
# Cutting words off a long line would take quadratic time, so the shell's own splitting does the work.
read_response_file() {
  depth=$((depth + 1)) text='' started='' quote='' escaped=''
  [ $depth -le 20 ] || fail "response files are nested more than 20 deep. Does one name itself?"
  while IFS= read -r line || [ -n "$line" ]; do
    case $line in
      *[\"\'\\]*) split_at \" split_at_single_quotes "$line" ;;
      *) read_plain_text "$line" ;;
    esac
    read_mark "$newline"
  done
  end_word
  depth=$((depth - 1)) quote='' escaped=''
}

# shellcheck disable=SC2329 # split_at calls it.
split_at_single_quotes() { split_at \' split_at_backslashes "$1"; }
# shellcheck disable=SC2329 # split_at calls it.
split_at_backslashes() { split_at \\ read_plain_text "$1"; }

# split_at MARK FUNCTION TEXT: the function reads the pieces between the marks.
split_at() {
  IFS=$1
  # shellcheck disable=SC2086 # The last mark keeps an empty last piece.
  set -- "$1" "$2" first $3$1
  unset IFS
  # The loop's list is fixed when it starts, so the parameters can be reused to pass over the first three.
  for piece; do
    case $3 in
      first) set -- "$1" "$2" second ;;
      second) set -- "$1" "$2" third ;;
      third) set -- "$1" "$2" no_mark ;;
      no_mark) set -- "$1" "$2" mark && "$2" "$piece" ;;
      mark) set -- "$1" "$2" mark "$piece" && read_mark "$1" && "$2" "$4" ;;
    esac
  done
  return 0
}

read_mark() {
  case $escaped:$quote:$1 in
    1:*) text=$text$1 escaped='' ;;
    :*:\\) escaped=1 started=1 ;;
    ::[\"\']) quote=$1 started=1 ;;
    :\":\" | :\':\') quote='' ;;
    ::*) end_word ;;
    *) text=$text$1 ;;
  esac
  return 0
}

read_plain_text() {
  [ -n "$1" ] || return 0
  if [ -n "$escaped" ]; then
    text=$text${1%%"${1#?}"} escaped=''
    set -- "${1#?}"
  fi
  if [ -n "$quote" ]; then
    text=$text$1
    return 0
  fi
  case $1 in ["$blank"]*) end_word ;; esac
  IFS=$blank
  for field in $1; do
    unset IFS
    set -- "$1" "$field" "${3-}"
    [ -z "$3" ] || end_word
    text=$text$2 started=$started${2:+1}
    set -- "$1" '' later
  done
  unset IFS
  case $1 in *["$blank"]) end_word ;; esac
  return 0
}

end_word() {
  [ -n "$started" ] || return 0
  set -- "$text"
  text='' started=''
  read_word "$1"
}
