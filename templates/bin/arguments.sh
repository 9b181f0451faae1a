# ---- The parser. Nothing else in these scripts reads a command line.

# read_arguments VISITOR ARGUMENT...
# Calls the visitor once for each flag and each input file, in order, in one of these forms:
#
#   FILE                          main.c
#   FLAG [VALUE]                  -shared, -std=c++17, -I include, -o main
#   -Xlinker FLAG [VALUE]         -Xlinker -z undefs
#   -Xpreprocessor FLAG [VALUE]   -Xpreprocessor -I include
#
# So `-Iinclude`, `--include-directory=include` and `@file` all arrive as `-I include`.
# Afterwards, $waiting_flag is a last flag that lacks its value.
read_arguments() {
  start_reading "$1"
  shift
  for word; do
    case $word in
      @*) read_word read_compiler_word "$word" ;;
      *) read_compiler_word "$word" ;;
    esac
  done
  [ -z "$waiting_linker_flag" ] || "$visitor" -Xlinker "$waiting_linker_flag"
  [ -z "$waiting_preprocessor_flag" ] || "$visitor" -Xpreprocessor "$waiting_preprocessor_flag"
}

# shellcheck disable=SC2034 # The wrapper reads $has_response_file.
start_reading() {
  visitor=$1 waiting_flag='' waiting_linker_flag='' waiting_preprocessor_flag='' include_prefix=''
  file_reader='' file_depth=0 has_response_file='' blanks=''
}

read_compiler_word() {
  case $waiting_flag:$1 in
    :-*)
      spell_compiler_word "$1"
      case $form in
        alone) "$visitor" "$flag" ;;
        joined) read_compiler_flag "$flag" "$value" ;;
        separate) waiting_flag=$flag ;;
      esac
      ;;
    :*)
      # In `-Wl,-T script.ld`, the linker takes the file for its flag's value.
      case $waiting_linker_flag in
        '') "$visitor" "$1" ;;
        *) read_linker_word "$1" ;;
      esac
      ;;
    *)
      flag=$waiting_flag waiting_flag=''
      read_compiler_flag "$flag" "$1"
      ;;
  esac
}

# read_compiler_flag FLAG VALUE
read_compiler_flag() {
  case $1 in
    -[DI] | -isystem | -iquote) "$visitor" "$1" "$2" ;;
    -iprefix) include_prefix=$2 && "$visitor" "$1" "$2" ;;
    -iwithprefix) read_prefixed_folder -idirafter "$1" "$2" ;;
    -iwithprefixbefore) read_prefixed_folder -I "$1" "$2" ;;
    -Wl,) read_comma_list read_linker_word "$2" ;;
    -Wp,) read_comma_list read_preprocessor_word "$2" ;;
    -Xlinker) read_word read_linker_word "$2" ;;
    -Xpreprocessor) read_word read_preprocessor_word "$2" ;;
    -[zT]) "$visitor" -Xlinker "$1" "$2" ;;
    # TensorFlow's BUILD files pass "-x cuda" as one word.
    -x) "$visitor" -x "${2# }" ;;
    # The short spellings of these long options have no separate form.
    -[dm] | *=) "$visitor" "$1$2" ;;
    *) "$visitor" "$1" "$2" ;;
  esac
}

# read_prefixed_folder PLAIN_FLAG FLAG FOLDER
# Without an earlier -iprefix, only the compiler knows the prefix.
read_prefixed_folder() {
  case $include_prefix in
    '') "$visitor" "$2" "$3" ;;
    *) "$visitor" "$1" "$include_prefix$3" ;;
  esac
}

# read_comma_list READER LIST
read_comma_list() {
  IFS=,
  for listed_word in $2; do
    unset IFS
    [ -z "$listed_word" ] || read_word "$1" "$listed_word"
  done
  unset IFS
}

read_linker_word() {
  if [ -n "$waiting_linker_flag" ]; then
    flag=$waiting_linker_flag form=joined value=$1 waiting_linker_flag=''
  else
    spell_linker_word "$1"
  fi
  case $form in
    alone) "$visitor" -Xlinker "$flag" ;;
    joined) "$visitor" -Xlinker "$flag" "$value" ;;
    separate) waiting_linker_flag=$flag ;;
  esac
}

read_preprocessor_word() {
  if [ -n "$waiting_preprocessor_flag" ]; then
    flag=$waiting_preprocessor_flag form=joined value=$1 waiting_preprocessor_flag=''
  else
    spell_compiler_word "$1"
  fi
  case $form:$flag in
    # The preprocessor's own -MD takes the name of the dependency file.
    separate:* | alone:-MD | alone:-MMD) waiting_preprocessor_flag=$flag ;;
    alone:*) "$visitor" -Xpreprocessor "$flag" ;;
    joined:-[dm] | joined:*[=,]) "$visitor" -Xpreprocessor "$flag$value" ;;
    joined:*) "$visitor" -Xpreprocessor "$flag" "$value" ;;
  esac
}
{% if cuda %}

# read_nvcc_arguments VISITOR ARGUMENT...
# The same for a command line of nvcc's, which names its response files with --options-file.
read_nvcc_arguments() {
  start_reading "$1"
  shift
  for word; do read_nvcc_word "$word"; done
}

read_nvcc_word() {
  if [ -n "$waiting_flag" ]; then
    flag=$waiting_flag form=joined value=$1 waiting_flag=''
  else
    spell_nvcc_word "$1"
  fi
  case $form:$flag in
    alone:*) "$visitor" "$flag" ;;
    joined:-optf) read_comma_list read_options_file "$value" ;;
    joined:*) "$visitor" "$flag" "$value" ;;
    separate:*) waiting_flag=$flag ;;
  esac
}

read_options_file() {
  read_word read_nvcc_word "@$1"
}
{% endif %}
