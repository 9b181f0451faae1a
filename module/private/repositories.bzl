"""The three repositories of a toolchain. sysroot-forge writes each, and Bazel fetches only those that a build needs.

  NAME           the labels that users name. It is written without any download
  NAME_files     the compiler and the sysroot
  NAME_install   the shell and utilities for tests on the target's libraries
"""

load(":choices.bzl", "CHOICES", "flags_of")
load(":downloads.bzl", "download_all")

# A round ends when sysroot-forge needs downloads. RPMs take the most rounds: for each RPM repository, the index at
# each mirror, its signature and its list of packages.
_MAX_ROUNDS = 100

# Hosts on which no toolchain runs still load the labels, and then use another toolchain.
_BUILD_ELSEWHERE = """\
load("@sysroot_forge//private:selection.bzl", "no_toolchains")

no_toolchains(name = "%s")
"""

_DEFS_ELSEWHERE = """\
load("@sysroot_forge//private:selection.bzl", "skipped_target")

audit_test = skipped_target
built_for_target = skipped_target
cuda_library = skipped_target
on_target_test = skipped_target
"""

def _fail(ctx, error):
    # The usage that follows a mistaken flag is that of a command which nobody typed.
    for ending in ["\nUsage:", "\nFor more information"]:
        error = error.partition(ending)[0]
    lines = ["sysroot-forge cannot make the toolchain %s." % ctx.attr.toolchain, error.strip()]
    if " --" in error or "'--" in error:
        lines.append("hint: each choice of `make` is an attribute of the toolchain: --cxx-abi old is cxx_abi = \"old\"")
    fail("\n".join(lines))

def _is_supported_host(ctx):
    return ctx.os.name == "linux" and getattr(ctx.os, "arch", "amd64") in ["amd64", "x86_64"]

def _command(ctx):
    return [
        ctx.path(ctx.attr._program),
        "bazel-repository",
        ctx.attr.part,
        "--quiet",
        "--repository=" + ctx.attr.toolchain,
        "--out=%s" % ctx.path("."),
        "--running-bazel=" + (native.bazel_version or "9"),
    ] + ["--sibling=" + name for name in ctx.attr.siblings] + flags_of(ctx)

def _repository_impl(ctx):
    if not _is_supported_host(ctx):
        if ctx.attr.part != "labels":
            _fail(ctx, "error: its compilers run only on Linux on x86_64")
        ctx.file("BUILD", _BUILD_ELSEWHERE % ctx.attr.toolchain)
        ctx.file("defs.bzl", _DEFS_ELSEWHERE)
        return None

    command = _command(ctx)

    # A relative path in a choice or a variable starts at the workspace. Bazel 5 cannot say where that is.
    working_folder = str(getattr(ctx, "workspace_root", ""))
    for _ in range(_MAX_ROUNDS):
        ran = ctx.execute(command, timeout = 3600, working_directory = working_folder)
        if ran.return_code != 0:
            _fail(ctx, ran.stderr)
        answer = json.decode(ran.stdout)
        if not answer["downloads"]:
            if ran.stderr:
                print("The toolchain %s:\n%s" % (ctx.attr.toolchain, ran.stderr.strip()))  # buildifier: disable=print
            return ctx.repo_metadata(reproducible = answer["reproducible"]) if hasattr(ctx, "repo_metadata") else None
        error = download_all(ctx, answer["downloads"])
        if error:
            _fail(ctx, error)
    return _fail(ctx, "error: it still asks for downloads after %d rounds" % _MAX_ROUNDS)

# The variables that name mirrors are not listed in `environ`. Where an archive comes from does not change the
# toolchain, so a new mirror must not make Bazel fetch the toolchain again.
_repository = repository_rule(
    implementation = _repository_impl,
    attrs = dict(
        CHOICES,
        part = attr.string(values = ["labels", "files", "install"]),
        siblings = attr.string_list(doc = "The other toolchains of the same extension."),
        toolchain = attr.string(),
        _program = attr.label(default = "//:sysroot-forge"),
    ),
)

def declare_toolchain(name, choices, siblings):
    _repository(name = name, part = "labels", toolchain = name, siblings = siblings, **choices)
    _repository(name = name + "_files", part = "files", toolchain = name, **choices)
    _repository(name = name + "_install", part = "install", toolchain = name, **choices)
