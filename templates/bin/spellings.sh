# ---- Spellings: what one word of a command line means. Each spell_ function sets these variables:
#
#   flag    the flag's single spelling
#   form    `alone`; `joined` if the word also holds the value; `separate` if the next word is the value
#   value   the joined value

spell_compiler_word() {
  flag=$1 form=alone
  case $1 in
    -[DUILlBoxz]?*) join_value "${1#-?}" ;;
    -W[lp],*) join_value "${1#-W?,}" ;;
    # Of these families of flags, only one flag takes the next word as its value.
    -[fWOg]?*) [ "$1" != -fintrinsic-modules-path ] || form=separate ;;
    -iquote | -isystem | -[DUILlBoxzTAFJRehu] | -M[FTQJ] | -idirafter | -include | -imacros | -iprefix | \
      -iwithprefix | -iwithprefixbefore | -isysroot | -imultilib | -imultiarch | -aux-info | -specs | -wrapper | \
      -dumpbase | -dumpbase-ext | -dumpdir | -Tbss | -Tdata | -Ttext | -Xassembler | -Xlinker | -Xpreprocessor | \
      -nvcc_options | -Xcuda-fatbinary | -Xcuda-ptxas) form=separate ;;
{% if compiler.clang %}
    -Xclang | -Xanalyzer | -Xarch_* | -Xoffload-linker | -Xopenmp-target | -mllvm | -target | -rpath | -include-pch | \
      -cxx-isystem | -isystem-after | -stdlib++-isystem | -iwithsysroot | -ivfsoverlay | -resource-dir | \
      -serialize-diagnostics | --serialize-diagnostics | --config) form=separate ;;
{% endif %}
    -M[FTQ]*) join_value "${1#-M?}" ;;
    -iquote*) join_value "${1#-iquote}" ;;
    -isystem*) join_value "${1#-isystem}" ;;
    -idirafter*) join_value "${1#-idirafter}" ;;
    -include*) join_value "${1#-include}" ;;
    -imacros*) join_value "${1#-imacros}" ;;
    -iprefix*) join_value "${1#-iprefix}" ;;
    -iwithprefixbefore*) join_value "${1#-iwithprefixbefore}" ;;
    -iwithprefix*) join_value "${1#-iwithprefix}" ;;
    # These flags set an address. They must not be read as -T with the name of a linker script.
    -Tbss=* | -Tdata=* | -Ttext=* | -Ttext-segment=*) ;;
    -T*) join_value "${1#-T}" ;;
    -nvcc_options=* | -Xcuda-fatbinary=* | -Xcuda-ptxas=*) flag=${1%%=*} form=joined value=${1#*=} ;;
    --?*) spell_long_compiler_word "$1" ;;
  esac
}

# join_value VALUE
# Records that the word in $flag ends with its value, and cuts the value off: -Iinclude gives -I and include.
join_value() {
  flag=${flag%"$1"} form=joined value=$1
}

# GCC's long options that take a value, or that these scripts act on. In each of these tables, a row
# is NAME:FLAG, and ends with another colon if the option takes a value. A name comes before the
# longer names that start with it.
COMPILER_OPTIONS='
  --assemble:-S --assert:-A: --compile:-c --debug:-g --define-macro:-D: --dependencies:-M --dump:-d:
  --dumpbase:-dumpbase: --dumpbase-ext:-dumpbase-ext: --dumpdir:-dumpdir: --entry:-e:
  --for-assembler:-Xassembler: --for-linker:-Xlinker: --force-link:-u: --imacros:-imacros: --include:-include:
  --include-directory:-I: --include-directory-after:-idirafter: --include-prefix:-iprefix:
  --include-with-prefix:-iwithprefix: --include-with-prefix-after:-iwithprefix:
  --include-with-prefix-before:-iwithprefixbefore: --language:-x: --library-directory:-L: --machine:-m:
  --no-standard-libraries:-nostdlib --optimize:-O --output:-o: --param:--param: --pedantic:-pedantic
  --pedantic-errors:-pedantic-errors --pie:-pie --prefix:-B: --preprocess:-E --print-file-name:-print-file-name=:
  --print-prog-name:-print-prog-name=: --shared:-shared --specs:-specs=: --static:-static --static-pie:-static-pie
  --std:-std=: --sysroot:--sysroot=: --undefine-macro:-U: --user-dependencies:-MM --write-dependencies:-MD
  --write-user-dependencies:-MMD'

spell_long_compiler_word() {
  case $1 in
    --debug=*) flag=-g${1#*=} ;;
    --optimize=*) flag=-O${1#*=} ;;
    --machine-*) flag=-m${1#--machine-} ;;
    --warn-?*) spell_compiler_word "-W${1#--warn-}" ;;
    # GCC reads any other --NAME as -fNAME. These scripts act on the following names.
    --openmp | --openacc | --no-openmp | --no-openacc | --tree-parallelize-loops=* | --syntax-only | --use-ld=* | \
      --lto | --lto=* | --no-exceptions) flag=-f${1#--} ;;
    *) look_up_option "$1" "$COMPILER_OPTIONS" ;;
  esac
}

LINKER_OPTIONS='
  --Bshareable:-shared --default-script:-dT: --dT:-dT: --library:-l: --library-path:-L: --no-undefined:--no-undefined
  --relocatable:-r --rpath:-rpath: --rpath-link:-rpath-link: --script:-T: --shared:-shared --soname:-soname:
  --unresolved-symbols:--unresolved-symbols: --Ur:-Ur --warn-unresolved-symbols:--warn-unresolved-symbols'

spell_linker_word() {
  flag=$1 form=alone
  case $1 in
    -[LlTz]) form=separate ;;
    -Tbss* | -Tdata* | -Ttext* | -T*-segment*) ;;
    -[LlTz]*) join_value "${1#-?}" ;;
    -i) flag=-r ;;
    --?*) look_up_option "$1" "$LINKER_OPTIONS" ;;
    # The linker takes a long option after a single dash too.
    -??*) look_up_option "-$1" "$LINKER_OPTIONS" ;;
  esac
}

# look_up_option --NAME[=VALUE] TABLE
# GCC and the linker accept the start of a name, and themselves refuse a start that is ambiguous.
# So the first row whose name starts with --NAME applies. Without such a row, the variables stay as they are.
look_up_option() {
  option_name=${1%%=*}
  case $2 in *" $option_name"*) ;; *) return 0 ;; esac
  for row in $2; do
    case $row in "$option_name"*) break ;; esac
  done
  spelling=${row#*:}
  # A spelling that ends with a colon takes a value, which follows an equals sign or is the next word.
  case $spelling/$1 in
    *:/"$option_name"=*) flag=${spelling%:} form=joined value=${1#*=} ;;
    *:/"$option_name") flag=${spelling%:} form=separate ;;
    */"$option_name") flag=$spelling ;;
  esac
}
{% if cuda %}

# nvcc takes a value after an equals sign or in the next word, and accepts no abbreviations.
spell_nvcc_word() {
  flag=${1%%=*} form=separate
  case $flag in
    -ccbin | --compiler-bindir) flag=-ccbin ;;
    -arch | --gpu-architecture) flag=-arch ;;
    -code | --gpu-code) flag=-code ;;
    -gencode | --generate-code) flag=-gencode ;;
    -optf | --options-file) flag=-optf ;;
    # These flags keep their spelling. They are listed so that their value is not read as a flag.
    -X* | --*-options | -o | --output-file | -run-args | --run-args) ;;
    --preprocess) flag=-E form=alone ;;
    --ptx | --cubin | --optix-ir | --ltoir) flag=${1#-} form=alone ;;
    *) flag=$1 form=alone ;;
  esac
  case $form:$1 in separate:*=*) form=joined value=${1#*=} ;; esac
}
{% endif %}
