"""Rules that come with the {{ config }} toolchain.

{{ notice }}
"""
{% if cuda and bazel.needs_rules_cc %}

load("@rules_cc//cc:cc_library.bzl", "cc_library")
{% endif %}

def _payload_stamp_impl(ctx):
    if not ctx.files.srcs:
        folder = ctx.label.package if not ctx.label.workspace_root else "<the folder of %s>" % ctx.label
        fail("The {{ config }} toolchain's payload is missing or stale. Run: sysroot-forge sync " + folder)
    return [DefaultInfo(files = depset(ctx.files.srcs))]

payload_stamp = rule(
    implementation = _payload_stamp_impl,
    attrs = {"srcs": attr.label_list(allow_files = True)},
)

_PROLOGUE = """#!/bin/sh
forge=${SYSROOT_FORGE:-sysroot-forge}
if ! command -v "$forge" >/dev/null; then
  echo "$forge was not found. Put sysroot-forge on PATH, or set SYSROOT_FORGE to its absolute path." >&2
  exit 2
fi
lock=%s
# `bazel run` starts in the program's runfiles, which lack this script's.
[ -e "$lock" ] || lock=$0.runfiles/%s/$lock
toolchain=$(dirname "$(readlink -f "$lock")")
"""

def _quote(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _forge_script(ctx, commands, files = []):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    prologue = _PROLOGUE % (_quote(ctx.file._lock.short_path), _quote(ctx.workspace_name))
    ctx.actions.write(script, prologue + commands, is_executable = True)
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles(files + [ctx.file._lock]))]

_LOCK = attr.label(default = ":forge.lock", allow_single_file = True)

def _forge_audit_test_impl(ctx):
    words = ["--allow=" + pattern for pattern in ctx.attr.allow] + ["--"] + [file.short_path for file in ctx.files.targets]
    command = 'exec "$forge" audit --toolchain "$toolchain" %s\n' % " ".join([_quote(word) for word in words])
{% if bazel.has_inherited_environment %}

    # With --incompatible_strict_action_env, the default from Bazel 9 on, tests lose the user's PATH.
    return _forge_script(ctx, command, ctx.files.targets) + [RunEnvironmentInfo(inherited_environment = ["PATH"])]
{% else %}
    return _forge_script(ctx, command, ctx.files.targets)
{% endif %}

_forge_audit_test = rule(
    implementation = _forge_audit_test_impl,
    attrs = {
        "allow": attr.string_list(),
        "targets": attr.label_list(allow_files = True, mandatory = True),
        "_lock": _LOCK,
    },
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

def _target_runner_impl(ctx):
    return _forge_script(ctx, _RUN)

target_runner = rule(
    implementation = _target_runner_impl,
    attrs = {"_lock": _LOCK},
    executable = True,
)
{% if cuda %}

def _include_source_impl(ctx):
    ctx.actions.write(ctx.outputs.out, "#include \"%s\"\n" % ctx.file.src.path)

# Unlike a genrule, this needs no shell on a remote worker.
_include_source = rule(
    implementation = _include_source_impl,
    attrs = {
        "out": attr.output(),
        "src": attr.label(allow_single_file = True),
    },
)

def _as_cxx_source(name, index, source, tags):
    """Not every Bazel compiles a .cu file, so a .cu.cc file includes it."""
    stem = "%s_cu/%d/%s" % (name, index, source.replace(":", "/").split("/")[-1])
    _include_source(
        name = "%s_cu_%d" % (name, index),
        src = source,
        out = stem + ".cc",
        tags = tags,
        visibility = ["//visibility:private"],
    )
    return stem + ".cc"

def cuda_library(name, copts = [], deps = [], srcs = [], rdc = False, **kwargs):
    """A cc_library whose sources are CUDA, linked with the static CUDA runtime.

    Args:
      name: The library's name.
      copts: More flags, such as `--cuda-gpu-arch=sm_80` or `-nvcc_options=use_fast_math`.
      deps: More libraries.
      srcs: Files that end in .cu or .cu.cc, and private headers. A select() can hold only the last two.
      rdc: Relocatable device code, which may call and be called by that of other such libraries.
      **kwargs: Other attributes of cc_library.
    """
{% if bazel.has_canonical_labels %}
    cudart = Label(":cudart")
{% else %}
    cudart = "{{ bazel.package }}:cudart"
{% endif %}
    if type(srcs) == "list":
        included = [source for source in srcs if str(source).endswith(".cu") or str(source).endswith(".cuh")]
        srcs = [source for source in srcs if source not in included] + [
            _as_cxx_source(name, index, str(source), kwargs.get("tags", []))
            for index, source in enumerate(included)
            if str(source).endswith(".cu")
        ]
        kwargs["textual_hdrs"] = kwargs.get("textual_hdrs", []) + included
    if rdc:
        named = [flag for flag in (copts if type(copts) == "list" else []) if flag.startswith("--cuda-gpu-arch=")]
        gpus = [flag.replace("--cuda-gpu-arch", "-DFORGE_DEVICE_LINK") for flag in named]
        kwargs["linkopts"] = kwargs.get("linkopts", []) + (gpus or ["-DFORGE_DEVICE_LINK"]) + ["-lcudadevrt"]

        # Device code cannot call across shared libraries.
        kwargs["linkstatic"] = True
        copts = copts + ["-fcuda-rdc"]
    {% if not bazel.needs_rules_cc %}native.{% endif %}cc_library(name = name, srcs = srcs, copts = ["-x", "cuda"] + copts, deps = deps + [cudart], **kwargs)
{% endif %}
