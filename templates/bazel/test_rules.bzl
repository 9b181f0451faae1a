_PROLOGUE = """#!/bin/sh
# Prints the real path of a file that came with this script.
locate() {
  # `bazel run` starts in the program's runfiles, which lack this script's.
  if [ -e "$1" ]; then readlink -f "$1"; else readlink -f "$0.runfiles/"%s"/$1"; fi
}
toolchain=$(dirname "$(locate %s)")
{% if module %}
forge=$(locate %s)
{% else %}
forge=${SYSROOT_FORGE:-sysroot-forge}
if ! command -v "$forge" >/dev/null; then
  echo "$forge was not found. Put sysroot-forge on PATH, or set SYSROOT_FORGE to its absolute path." >&2
  exit 2
fi
{% endif %}
"""

def _quote(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _forge_script(ctx, commands, runfiles):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    tools = [ctx.file._lock{% if module %}, ctx.file._forge{% endif %}]
    paths = [ctx.workspace_name] + [file.short_path for file in tools]
    prologue = _PROLOGUE % tuple([_quote(path) for path in paths])
    ctx.actions.write(script, prologue + commands, is_executable = True)
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles(tools).merge(runfiles))]

_SCRIPT_ATTRIBUTES = {
{% if module %}
    "_forge": attr.label(default = "@sysroot_forge//:sysroot-forge", allow_single_file = True),
{% endif %}
    "_lock": attr.label(default = ":forge.lock", allow_single_file = True),
}

def _forge_audit_test_impl(ctx):
    words = ["--allow=" + pattern for pattern in ctx.attr.allow] + ["--"] + [file.short_path for file in ctx.files.targets]
    command = 'exec "$forge" audit --toolchain "$toolchain" %s\n' % " ".join([_quote(word) for word in words])
{% if bazel.has_inherited_environment and not module %}

    # With --incompatible_strict_action_env, the default from Bazel 9 on, tests lose the user's PATH.
    return _forge_script(ctx, command, ctx.runfiles(ctx.files.targets)) + [RunEnvironmentInfo(inherited_environment = ["PATH"])]
{% else %}
    return _forge_script(ctx, command, ctx.runfiles(ctx.files.targets))
{% endif %}

_forge_audit_test = rule(
    implementation = _forge_audit_test_impl,
    attrs = dict(
        _SCRIPT_ATTRIBUTES,
        allow = attr.string_list(),
        targets = attr.label_list(allow_files = True, mandatory = True),
    ),
    test = True,
)

def audit_test(name, targets, allow = [], tags = [], size = "small", **kwargs):
    """Passes if the files of `targets` will load on {{ target.name }}.

    Args:
      name: The test's name.
      targets: Binaries, libraries or wheels, audited as one set.
      allow: Globs of libraries that will be there at run time.
      tags: More tags. The test is always `local`, because it runs sysroot-forge.
      size: The test's size.
      **kwargs: Other attributes of tests.
    """
    _forge_audit_test(name = name, targets = targets, allow = allow, tags = tags + ["local"], size = size, **kwargs)

_RUN = """if [ "$(head -c 2 "$1" 2>/dev/null)" = '#!' ]; then
  echo "$1 is a script, which may need this machine's interpreter and tools, so it runs here." >&2
  exec "$@"
fi
runfiles=${TEST_SRCDIR:-$PWD}
exec "$forge" run --toolchain "$toolchain" ${SYSROOT_FORGE_GPU:+--gpu} --follow-links "$runfiles" \\
  --bind "${runfiles%%/bazel-out/*}" ${TEST_TMPDIR:+--bind "$TEST_TMPDIR"} -- "$@"
"""

{% if module %}
# A cache that holds the shell and the utilities which `run` adds to the target's libraries.
_RUN_ATTRIBUTES = dict(
    _SCRIPT_ATTRIBUTES,
    _install = attr.label(default = "@{{ module.install }}//:install", allow_single_file = True),
)

def _run_script(ctx, commands, runfiles):
    use_cache = 'install=$(locate %s)\nexport SYSROOT_FORGE_CACHE_DIR="${install%%/*/*/*}"\n' % _quote(ctx.file._install.short_path)
    return _forge_script(ctx, use_cache + commands + _RUN, runfiles.merge(ctx.runfiles([ctx.file._install])))
{% else %}
_RUN_ATTRIBUTES = _SCRIPT_ATTRIBUTES

def _run_script(ctx, commands, runfiles):
    return _forge_script(ctx, commands + _RUN, runfiles)
{% endif %}

def _target_runner_impl(ctx):
    return _run_script(ctx, "", ctx.runfiles())

target_runner = rule(
    implementation = _target_runner_impl,
    attrs = _RUN_ATTRIBUTES,
    executable = True,
)
