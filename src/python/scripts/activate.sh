# shellcheck shell=sh
# `. bin/activate` puts this environment first on PATH, and `deactivate` undoes that.

# shellcheck disable=SC2218 # This calls the function of the environment that was active before.
if [ -n "${_OLD_VIRTUAL_PATH-}" ] && [ "$(command -v deactivate)" = deactivate ]; then deactivate; fi

deactivate() {
  PATH=$_OLD_VIRTUAL_PATH
  unset VIRTUAL_ENV _OLD_VIRTUAL_PATH
  unset -f deactivate
}

export VIRTUAL_ENV=FOLDER_OF_THE_ENVIRONMENT
_OLD_VIRTUAL_PATH=$PATH
export PATH="$VIRTUAL_ENV/bin:$PATH"
unset PYTHONHOME
