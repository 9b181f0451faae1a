"""A toolchain's platform, and the choice of a compiler for each platform."""

_CC = "@bazel_tools//tools/cpp:toolchain_type"
_LINUX = "@platforms//os:linux"
_HOST = ["@platforms//cpu:x86_64", _LINUX]
_INCOMPATIBLE = ["@platforms//:incompatible"]

def _failure_impl(ctx):
    fail(ctx.attr.message)

_failure = rule(implementation = _failure_impl, attrs = {"message": attr.string()})

def _first_match(name, branches, default):
    """An alias for the target of the first condition that matches. One select() would refuse two matches."""
    names = [name] + ["%s_%d" % (name, index) for index in range(1, len(branches))]
    otherwise = [":" + later for later in names[1:]] + [default]
    for index, (condition, target) in enumerate(branches):
        actual = select({condition: target, "//conditions:default": otherwise[index]})
        native.alias(name = names[index], actual = actual, tags = ["manual"])

def _platform(cpu, glibc):
    native.constraint_setting(name = "sysroot")
    native.constraint_value(name = "this_sysroot", constraint_setting = ":sysroot")
    system = ["@platforms//cpu:" + cpu, _LINUX]
    has_glibc = "@sysroot_forge//glibc:" + glibc
    native.platform(name = "platform", constraint_values = system + [has_glibc, ":this_sysroot", ":has_own_toolchain"])
    native.config_setting(name = "on_own_platform", constraint_values = system + [":this_sysroot"])
    native.config_setting(name = "on_own_glibc", constraint_values = system + [has_glibc])
    native.config_setting(name = "on_own_cpu", constraint_values = system)
    native.config_setting(name = "on_any_glibc", constraint_values = ["@sysroot_forge//glibc:any"])
    native.config_setting(name = "on_named_platform", constraint_values = [":has_own_toolchain"])

def platform_and_toolchains(name, cpu, glibc, siblings, needs_resolution_flag):
    """Declares :platform, :platform_toolchain and :toolchain, beside the package's :compiler and :has_own_toolchain.

    Bazel gives a platform the host's compiler if no registered toolchain matches. So :toolchain matches widely, and
    then hands out the compiler that the platform asks for, or fails.

    Args:
      name: The toolchain's name.
      cpu: The target's architecture.
      glibc: The target's version of glibc.
      siblings: The repositories of the extension's other toolchains.
      needs_resolution_flag: Whether this Bazel ignores registered C++ toolchains by default.
    """
    _platform(cpu, glibc)
    packages = [""] + ["@%s//" % sibling for sibling in siblings]
    by_platform = [(package + ":on_own_platform", package + ":compiler") for package in packages]
    by_glibc = [(package + ":on_own_glibc", package + ":compiler") for package in packages]

    _failure(
        name = "wrong_platform",
        message = ("The platform asks for another toolchain or glibc than those of %s, which Bazel chose. " % name +
                   "Declare a toolchain for the platform, or register that toolchain's :platform_toolchain first."),
        tags = ["manual"],
    )
    branches = by_platform + [(":on_named_platform", ":wrong_platform")] + by_glibc
    branches.append((":on_any_glibc", ":compiler"))
    if needs_resolution_flag:
        _failure(
            name = "resolution_is_off",
            message = ("This Bazel would ignore the toolchain %s. " % name +
                       "Add this line to .bazelrc: build --incompatible_enable_cc_toolchain_resolution"),
            tags = ["manual"],
        )
        native.config_setting(name = "without_resolution", values = {"incompatible_enable_cc_toolchain_resolution": "false"})
        branches.insert(0, (":without_resolution", ":resolution_is_off"))
    _first_match("compiler_for_platform", branches, default = ":wrong_platform")
    _first_match("applies", [(condition, condition) for condition, _ in by_glibc], default = ":on_own_cpu")

    for toolchain, setting in [("platform_toolchain", ":on_own_platform"), ("toolchain", ":applies")]:
        native.toolchain(
            name = toolchain,
            exec_compatible_with = _HOST,
            target_settings = [setting],
            toolchain = ":compiler_for_platform",
            toolchain_type = _CC,
        )

def no_toolchains(name):
    """Declares toolchains that never match, for a host on which sysroot-forge does not run.

    Args:
      name: The toolchain's name.
    """
    _failure(name = "compiler", message = "The toolchain %s runs only on Linux on x86_64." % name, tags = ["manual"])
    for toolchain in ["platform_toolchain", "toolchain"]:
        native.toolchain(name = toolchain, target_compatible_with = _INCOMPATIBLE, toolchain = ":compiler", toolchain_type = _CC)

def skipped_target(name, visibility = None, **_attributes):
    """Stands for a toolchain's rules on such a host. `bazel test //...` skips the target, and all that needs it."""
    native.filegroup(name = name, target_compatible_with = _INCOMPATIBLE, visibility = visibility)
