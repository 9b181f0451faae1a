"""The conditions on glibc's version that all toolchains share."""

_CC = "@bazel_tools//tools/cpp:toolchain_type"
_MINOR_VERSIONS = range(5, 61)

def _is_at_least_impl(ctx):
    resolved = ctx.toolchains[_CC]

    # Before Bazel 6, the resolved toolchain has the fields itself.
    family, _, minor = getattr(resolved, "cc", resolved).libc.partition("-2.")
    minor = minor.partition(".")[0]
    holds = family == "glibc" and minor.isdigit() and int(minor) >= ctx.attr.minor
    return [config_common.FeatureFlagInfo(value = str(holds))]

_is_at_least = rule(implementation = _is_at_least_impl, attrs = {"minor": attr.int()}, toolchains = [_CC])

def glibc_versions(name):
    """Declares a constraint for platforms, and conditions that ask the chosen C++ toolchain.

    Args:
      name: The name of the constraint's setting.
    """
    native.constraint_setting(name = name, default_constraint_value = ":any")
    native.constraint_value(name = "any", constraint_setting = name)
    for minor in _MINOR_VERSIONS:
        version = "2.%d" % minor
        native.constraint_value(name = version, constraint_setting = name)
        _is_at_least(name = "is_at_least_" + version, minor = minor, tags = ["manual"])
        native.config_setting(name = "at_least_" + version, flag_values = {":is_at_least_" + version: "True"})
