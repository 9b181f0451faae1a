language='' pending='' depth=0
blank=' 	'$(printf '\r\f\v')

# Expands response files, notes the language, and calls `option` with each flag and its value.
read_arguments() {
  for word; do
    if [ -n "$pending" ]; then
      if [ "$pending" = -x ]; then language=$word; else option "$pending" "$word"; fi
      pending=
      continue
    fi
    case $word in
      -x | -o | -M[FTQ] | -[DUI] | -isystem | -iquote | -idirafter | -isysroot | -include | -imacros | \
        -Xassembler | -Xclang | -Xlinker | -Xpreprocessor | -mllvm | --param | --sysroot | \
        -nvcc_options | -Xcuda-fatbinary | -Xcuda-ptxas) pending=$word ;;
      -nvcc_options=* | -Xcuda-fatbinary=* | -Xcuda-ptxas=*) option "${word%%=*}" "${word#*=}" ;;
      -x*) language=${word#-x} && language=${language# } ;;
      @*) if [ -f "${word#@}" ]; then read_response_file <"${word#@}"; else option "$word"; fi ;;
      *) option "$word" ;;
    esac
  done
}

# Splits as GCC does: at blanks, with either kind of quote, and a backslash before anything.
read_response_file() {
  depth=$((depth + 1))
  [ $depth -le 20 ] || fail "response files are nested more than 20 deep. Does one name itself?"
  set --
  text='' started='' quote=''
  while IFS= read -r line || [ -n "$line" ]; do
    while :; do
      plain=${line%%["$blank"\"\'\\]*}
      line=${line#"$plain"} text=$text$plain started=$started${plain:+1}
      next=${line%"${line#?}"}
      line=${line#?}
      case $quote:$next in
        *:\\)
          next=${line%"${line#?}"}
          line=${line#?} started=1 text=$text${next:-'
'}
          ;;
        :[\"\']) quote=$next started=1 ;;
        \":\" | \':\') quote= ;;
        :*)
          [ -z "$started" ] || set -- "$@" "$text"
          text='' started=''
          ;;
        *) text=$text${next:-'
'} ;;
      esac
      [ -n "$next" ] || break
    done
  done
  [ -z "$started" ] || set -- "$@" "$text"
  read_arguments "$@"
  depth=$((depth - 1))
}
