"""Rules that come with the {{ config }} toolchain.

{{ notice }}
"""
{% if bazel.needs_rules_cc %}

{% if cuda %}
load("@rules_cc//cc:cc_library.bzl", "cc_library")
{% endif %}
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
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

{% if checks_platform %}
def _platform_check_impl(ctx):
    is_named = ctx.target_platform_has_constraint(ctx.attr.has_own_toolchain[platform_common.ConstraintValueInfo])
    is_ours = ctx.target_platform_has_constraint(ctx.attr.this_sysroot[platform_common.ConstraintValueInfo])
    return [config_common.FeatureFlagInfo(value = "foreign" if is_named and not is_ours else "fits")]

platform_check = rule(
    implementation = _platform_check_impl,
    attrs = {
        "has_own_toolchain": attr.label(),
        "this_sysroot": attr.label(),
    },
)

{% endif %}
{% if has_module_map %}
def _system_module_map_impl(ctx):
    module_map = ctx.actions.declare_file(ctx.label.name + ".modulemap")

    # Clang reads the map's paths from the map's own folder.
    to_execution_root = "../" * module_map.path.count("/")
    package = "/".join([part for part in [ctx.label.workspace_root, ctx.label.package] if part])
    lines = ['module "crosstool" [system] {']
    for path in ctx.attr.files_and_folders:
        if path not in ctx.attr.files:
            lines.append('  module "%s" { umbrella "%s%s/%s" }' % (path, to_execution_root, package, path))
        elif path.endswith(".h"):
            lines.append('  textual header "%s%s/%s"' % (to_execution_root, package, path))
    ctx.actions.write(module_map, "\n".join(lines + ["}\n"]))
    return [DefaultInfo(files = depset([module_map]))]

# Tells layering_check that every target may include the toolchain's own headers.
system_module_map = rule(
    implementation = _system_module_map_impl,
    attrs = {
        "files": attr.string_list(),
        "files_and_folders": attr.string_list(),
    },
)

{% endif %}
{% include "bazel/test_rules.bzl" %}
{% if module or bazel.has_toolchain_resolution %}

{% include "bazel/platform_rules.bzl" %}
{% endif %}
{% if cuda %}

{% include "bazel/cuda_rules.bzl" %}
{% endif %}
