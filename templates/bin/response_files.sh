# ---- Response files: @FILE stands for the words in FILE.

# read_word READER WORD
# Calls the function READER with the word, or with each word of the response file that the word names.
read_word() {
  case $2 in
    @*) if [ -f "${2#@}" ]; then read_response_file "$1" "${2#@}"; else "$1" "$2"; fi ;;
    *) "$1" "$2" ;;
  esac
}

# read_response_file READER FILE
# Splits as GCC does: at blanks, with either kind of quote, and with a backslash before any character.
# The functions below share the state of this reading:
#
#   word_text    the part of the current word that has been read
#   in_word      set once a word has begun, because a pair of quotes makes a word that has no text
#   open_quote   the quote character that has yet to be closed
#   is_escaped   set if a backslash came just before the next character
#
# shellcheck disable=SC2034 # The wrapper reads $has_response_file.
read_response_file() {
  # The tool that wants the file will report that it cannot be read.
  [ -r "$2" ] || { "$1" "@$2"; return; }
  has_response_file=1 file_depth=$((file_depth + 1))
  [ $file_depth -le 20 ] || fail "response files are nested more than 20 deep. Does $2 name itself?"
  [ -n "$blanks" ] || blanks=$(printf ' \t\n\r\f\v')

  # A file may name another file, so the third parameter keeps the outer file's reader.
  set -- "$1" "$2" "$file_reader"
  file_reader=$1 word_text='' in_word='' open_quote='' is_escaped=''
  if [ -x /bin/cat ]; then
    read_text "$(/bin/cat <"$2")$newline"
  else
    # A remote worker may have only a shell, which reads a byte at a time. The words are the same.
    while IFS='' read -r line || [ -n "$line" ]; do
      read_text "$line$newline"
    done <"$2"
  fi
  open_quote=''
  end_word
  file_reader=$3 file_depth=$((file_depth - 1))
}

# Cutting words off a long text would take quadratic time. So the shell's own splitting cuts the text
# at one kind of mark after another, until the pieces hold only blanks and plain characters.
# A mark is a double quote, a single quote or a backslash.
read_text() {
  case $1 in
    '') ;;
    *\"*) split_at_mark \" "$1" ;;
    *\'*) split_at_mark \' "$1" ;;
    *\\*) split_at_mark \\ "$1" ;;
    *) read_plain_text "$1" ;;
  esac
}

# split_at_mark MARK TEXT
# Reads each piece of the text, and the mark between each piece and the next.
split_at_mark() {
  IFS=$1
  # The shell drops an empty last piece, unless a mark follows that piece. So a mark is appended.
  for piece in $2$1; do
    unset IFS
    [ -z "${3-}" ] || read_mark "$1"
    # This function calls itself through read_text, which would overwrite a variable. So the third
    # parameter records that a mark comes before each further piece.
    set -- "$1" '' past_first_piece
    read_text "$piece"
  done
}

# Acts on a quote or a backslash.
read_mark() {
  in_word=1
  if [ -n "$is_escaped" ]; then
    word_text=$word_text$1 is_escaped=''
    return
  fi
  # The cases are a backslash, an opening quote, a closing quote, and a quote inside the other kind of quotes.
  case $open_quote$1 in
    *\\) is_escaped=1 ;;
    \" | \') open_quote=$1 ;;
    \"\" | \'\') open_quote='' ;;
    *) word_text=$word_text$1 ;;
  esac
}

read_plain_text() {
  if [ -n "$open_quote" ]; then
    word_text=$word_text$1 is_escaped=''
    return
  fi
  if [ -n "$is_escaped" ]; then
    # The first character is escaped, so it joins the word even if it is a blank.
    after_escape=${1#?}
    word_text=$word_text${1%%"$after_escape"} is_escaped=''
    set -- "$after_escape"
  fi
  case $1 in ["$blanks"]*) end_word ;; esac
  read_fields "$1"
  case $1 in *["$blanks"]) end_word ;; esac
}

# Splits plain text at blanks, into fields. The first field continues the current word. The last field
# is left in $word_text, because a mark may follow and continue that word.
read_fields() {
  IFS=$blanks
  # shellcheck disable=SC2086 # The splitting is the point.
  set -- $1
  unset IFS
  [ $# != 0 ] || return 0
  # Most shells give an empty field for a carriage return.
  [ -z "$1" ] || word_text=$word_text$1 in_word=1
  shift
  for field; do
    [ -n "$field" ] || continue
    # The word that ends here may name a response file, and reading that file would overwrite $field.
    set -- "$field"
    [ -z "$in_word" ] || read_word "$file_reader" "$word_text"
    word_text=$1 in_word=1
  done
}

end_word() {
  [ -n "$in_word" ] || return 0
  in_word='' whole_word=$word_text word_text=''
  read_word "$file_reader" "$whole_word"
}
