
# GNU dwp crashes on a program with DWARF 5. From such .dwo files it writes a package that gdb cannot use.
refuse_dwarf_5() {
  units=$("$payload/{{ paths.binutils }}/readelf" --debug-dump=info,no-follow-links --dwarf-depth=1 -- "$1" 2>/dev/null)
  case $units in
    *DW_UT_skeleton* | *DW_UT_split_*)
      fail "$1 has DWARF 5, which GNU dwp cannot read. Compile with -gdwarf-4, the default here with -gsplit-dwarf. Or make the toolchain with --clang, whose dwp reads DWARF 5."
      ;;
  esac
}

previous=''
for argument; do
  case $previous:$argument in
    -o:* | --output:*) ;;
    *:--exec=*) refuse_dwarf_5 "${argument#--exec=}" ;;
    *:-e?*) refuse_dwarf_5 "${argument#-e}" ;;
    *:-*) ;;
    *) refuse_dwarf_5 "$argument" ;;
  esac
  previous=$argument
done
exec "$payload/{{ paths.binutils }}/dwp" "$@"
