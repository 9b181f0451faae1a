"""Bazel's flags for {{ config }}. The sysroot and the runtime are chosen in bin/forge.sh.

{{ notice }}
"""

{% if bazel.needs_rules_cc %}
load("@rules_cc//cc:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/toolchains:cc_toolchain_config_info.bzl", "CcToolchainConfigInfo")
{% else %}
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")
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

def _feature(name, enabled = False, compile = [], cxx = [], link = [], only_with = None):
    return feature(
        name = name,
        enabled = enabled,
        flag_sets = [
            flag_set(actions = actions, flag_groups = [flag_group(flags = flags, expand_if_available = only_with)])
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
{% for kind in ["compile", "cxx", "link"] %}
{% if feature[kind] %}
        {{ kind }} = [{% for flag in feature[kind] %}{{ flag | quoted }}{% if not loop.last %}, {% endif %}{% endfor %}],
{% endif %}
{% endfor %}
    ),
{% endfor %}
]

def _cc_toolchain_config_impl(ctx):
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
        features = _FEATURES,
    )

cc_toolchain_config = rule(
    implementation = _cc_toolchain_config_impl,
    provides = [CcToolchainConfigInfo],
)
