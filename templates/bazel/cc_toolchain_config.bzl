"""Bazel's flags for {{ config }}. The sysroot and the runtime are chosen in bin/forge.sh.

{{ notice }}
"""

{% if bazel.needs_rules_cc %}
load("@rules_cc//cc:cc_toolchain_config_lib.bzl", "action_config", "feature", "flag_group", "flag_set", "tool", "tool_path")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/toolchains:cc_toolchain_config_info.bzl", "CcToolchainConfigInfo")
{% else %}
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "action_config", "feature", "flag_group", "flag_set", "tool", "tool_path")
{% endif %}

_COMPILE_ACTIONS = [
{% for action in compile_actions %}
    "{{ action }}",
{% endfor %}
]

_CXX_ACTIONS = [
{% for action in cxx_actions %}
    "{{ action }}",
{% endfor %}
]

_LINK_ACTIONS = [
{% for action in link_actions %}
    "{{ action }}",
{% endfor %}
]

_TOOLS = {
{% for name, script in tool_paths %}
    "{{ name }}": "bin/{{ script }}",
{% endfor %}
}

# The actions that Bazel does not configure by itself.
_ACTION_TOOLS = {
{% for name, script in action_tools %}
    "{{ name }}": "bin/{{ script }}",
{% endfor %}
}

def _flag_set(actions, flags, only_with = None, each = None):
    group = flag_group(flags = flags, expand_if_available = only_with or each, iterate_over = each)
    return flag_set(actions = actions, flag_groups = [group])

def _feature(name, enabled = False, implies = [], compile = [], cxx = [], link = [], only_with = None, flag_sets = []):
    return feature(
        name = name,
        enabled = enabled,
        implies = implies,
        flag_sets = flag_sets + [
            _flag_set(actions, flags, only_with)
            for actions, flags in [(_COMPILE_ACTIONS, compile), (_CXX_ACTIONS, cxx), (_LINK_ACTIONS, link)]
            if flags
        ],
    )

_FEATURES = [
{% for feature in features %}
    # {{ feature.why }}
    _feature(
        name = "{{ feature.name }}",
{% if feature.enabled %}
        enabled = True,
{% endif %}
{% if feature.only_with %}
        only_with = "{{ feature.only_with }}",
{% endif %}
{% for kind in ["implies", "compile", "cxx", "link"] %}
{% if feature[kind] %}
        {{ kind }} = {{ feature[kind] | quoted_list }},
{% endif %}
{% endfor %}
{% if feature.flag_set %}
        flag_sets = [
{% for set in feature.flag_set %}
            _flag_set(
                actions = {{ set.actions | quoted_list }},
                flags = {{ set.flags | quoted_list }},
{% for condition in ["only_with", "each"] %}
{% if set[condition] %}
                {{ condition }} = "{{ set[condition] }}",
{% endif %}
{% endfor %}
            ),
{% endfor %}
        ],
{% endif %}
    ),
{% endfor %}
]

# Why each of these features fails on the command line. Bazel would ignore an unknown feature silently.
_REFUSALS = {
{% for name, reason in refusals %}
    "{{ name }}": {{ reason | quoted }},
{% endfor %}
}
{% if opt_in_features %}

# Each of these features exists only if the command line names the second feature, whatever the BUILD files say.
_OPT_IN = {
{% for name, needed in opt_in_features %}
    "{{ name }}": "{{ needed }}",
{% endfor %}
}
{% endif %}

def _check_command_line(ctx):
    for name in ctx.features:
        if name in _REFUSALS:
            fail("The {{ config }} toolchain cannot do --features=%s: %s." % (name, _REFUSALS[name]))
{% if bazel.has_header_checks %}
    if "parse_headers" in ctx.features and not ctx.attr.processes_headers:
        print("Bazel parses no header unless you also pass --process_headers_in_dependencies.")  # buildifier: disable=print
{% endif %}
{% if not module %}

    # Each toolchain.bazelrc signs its config. Bazel joins two configs of one name, and the later toolchain would win.
    signature = "{{ signature }}"
    owners = [name[len(signature):] for name in ctx.features if name.startswith(signature)]
    if len(owners) > 1:
        fail("%s each define --config={{ config }}. Run `sysroot-forge make` again for one of them, with --name." % " and ".join(owners))
{% endif %}
{% if checks_platform %}

    if not ctx.attr.platform_fits:
        fail("The platform belongs to another sysroot-forge toolchain, but Bazel chose {{ config }}. " +
{% if bazel.has_toolchain_resolution %}
             "Import that toolchain's toolchain.bazelrc, or register its :platform_toolchain first.")
{% else %}
             "Use that toolchain's --config.")
{% endif %}
{% endif %}

def _cc_toolchain_config_impl(ctx):
    _check_command_line(ctx)
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "{{ config }}",
        host_system_name = "x86_64-linux-gnu",
        target_system_name = "{{ target.arch }}-linux-gnu",
        target_cpu = "{{ cpu }}",
        target_libc = "glibc-{{ target.glibc }}",
        compiler = "{{ compiler_name }}",
        abi_version = "{{ compiler_name }}",
        abi_libc_version = "glibc-{{ target.glibc }}",
        cxx_builtin_include_directories = ["payload", "local"],
        tool_paths = [tool_path(name = name, path = path) for name, path in _TOOLS.items()],
        action_configs = [action_config(action_name = name, tools = [tool(path = path)]) for name, path in _ACTION_TOOLS.items()],
{% if opt_in_features %}
        features = [each for each in _FEATURES if each.name not in _OPT_IN or _OPT_IN[each.name] in ctx.features],
{% else %}
        features = _FEATURES,
{% endif %}
    )

cc_toolchain_config = rule(
    implementation = _cc_toolchain_config_impl,
{% if bazel.has_header_checks %}
    attrs = {
{% if checks_platform %}
        "platform_fits": attr.bool(),
{% endif %}
        "processes_headers": attr.bool(),
    },
{% endif %}
    provides = [CcToolchainConfigInfo],
)
