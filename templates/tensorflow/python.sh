# A checkout with a requirements_lock file for each Python downloads a Python of its own, and builds for that
# Python whatever PYTHON_BIN_PATH says. So it is told the version, and a version that it lacks is refused.
supported_pythons=$(find "$fork" -maxdepth 1 -name 'requirements_lock_3_*.txt' | sed 's/.*_lock_3_\([0-9]*\).*/3.\1/' | sort -uV | xargs)
if [ -n "$supported_pythons" ]; then
  found_version=$("$PYTHON_BIN_PATH" -c 'import sys; print("%d.%d" % sys.version_info[:2])') ||
    fail "$PYTHON_BIN_PATH does not run. Set PYTHON_BIN_PATH to the Python to build for."
  python_version=${HERMETIC_PYTHON_VERSION:-${TF_PYTHON_VERSION:-$found_version}}
  # A suffix names a kind of build, as in 3.13-ft.
  minor_version=${python_version%%-*}
  # `answer` has left the user's own PYTHON_BIN_PATH, if there was any, in $given.
  [ -z "$given" ] || [ "$minor_version" = "$found_version" ] ||
    fail "PYTHON_BIN_PATH is Python $found_version, but HERMETIC_PYTHON_VERSION or TF_PYTHON_VERSION asks for $python_version. Make them agree, or unset either."
  case " $supported_pythons " in
    *" $minor_version "*) ;;
    *) fail "this checkout cannot build for Python $minor_version, only for $supported_pythons. Set PYTHON_BIN_PATH to such a Python." ;;
  esac
  case $python_version in
    *[!A-Za-z0-9.-]*) fail "'$python_version' is not a version of Python. Correct HERMETIC_PYTHON_VERSION or TF_PYTHON_VERSION." ;;
  esac
  overrides="$overrides
build --repo_env=HERMETIC_PYTHON_VERSION=$python_version --repo_env=TF_PYTHON_VERSION=$python_version"
  echo "configure-tensorflow: building for Python $python_version" >&2
fi
