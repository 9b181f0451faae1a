#!/bin/sh
# {{ notice }}
# Meson looks for dependencies through CMake, with a toolchain file of its own that would find the
# host's. This is the cmake on PATH, with toolchain.cmake added to such a search.
case " $* " in
  *" --trace-expand "*) set -- "-DCMAKE_PROJECT_INCLUDE_BEFORE=${0%/*}/../toolchain.cmake" "$@" ;;
esac
exec cmake "$@"
