def _to_platform_impl(_settings, _attributes):
    return {"//command_line_option:platforms": str(Label("{% if module %}//{% endif %}:platform"))}

_to_platform = transition(
    implementation = _to_platform_impl,
    inputs = [],
    outputs = ["//command_line_option:platforms"],
)

_PLATFORM_ATTRIBUTES = {
    "_allowlist_function_transition": attr.label(default = "@bazel_tools//tools/allowlists/function_transition_allowlist"),
    "_compiler": attr.label(default = "{% if bazel.needs_rules_cc %}@rules_cc//cc{% else %}@bazel_tools//tools/cpp{% endif %}:current_cc_toolchain", cfg = _to_platform),
}

def _check_compiler(ctx):
    """If nothing is registered for the platform, Bazel gives it the host's compiler without a word."""
    if ctx.attr._compiler[0][cc_common.CcToolchainInfo].toolchain_id != "{{ config }}":
{% if module %}
        fail('Bazel chose another compiler than {{ config }}. Add register_toolchains("@{{ config }}//:toolchain").')
{% else %}
        fail("Bazel chose another compiler than {{ config }}. Import its toolchain.bazelrc, or register its :platform_toolchain.")
{% endif %}

def _built_for_target_impl(ctx):
    _check_compiler(ctx)
    links = {}
    for file in ctx.files.targets:
        if file.basename in links:
            fail("Two of the targets give a file named %s. Use a built_for_target for each." % file.basename)
        links[file.basename] = ctx.actions.declare_file("%s/%s" % (ctx.label.name, file.basename))
        ctx.actions.symlink(output = links[file.basename], target_file = file)
    return [DefaultInfo(files = depset(links.values()), runfiles = ctx.runfiles(links.values()))]

built_for_target = rule(
    implementation = _built_for_target_impl,
    doc = "Builds `targets` with the {{ config }} toolchain, whatever the rest of the build uses. Their files go into the folder `name`.",
    attrs = dict(
        _PLATFORM_ATTRIBUTES,
        targets = attr.label_list(allow_files = True, cfg = _to_platform, mandatory = True),
    ),
)

_TestCommandInfo = provider(doc = "How Bazel would start a test.", fields = ["arguments", "environment"])

def _expand(ctx, text):
    """In a test's attributes, $(location) is a path in the runfiles."""
    text = text.replace("$(location ", "$(rootpath ").replace("$(locations ", "$(rootpaths ")
    return ctx.expand_make_variables("args", ctx.expand_location(text, getattr(ctx.rule.attr, "data", [])), {})

def _test_command_impl(_target, ctx):
    arguments = []
    for text in getattr(ctx.rule.attr, "args", []):
        arguments.extend(ctx.tokenize(_expand(ctx, text)))
    environment = {name: _expand(ctx, value) for name, value in getattr(ctx.rule.attr, "env", {}).items()}
    return [_TestCommandInfo(arguments = arguments, environment = environment)]

_test_command = aspect(implementation = _test_command_impl)

def _on_target_test_impl(ctx):
    _check_compiler(ctx)
    test = ctx.attr.test[0]
    program = test[DefaultInfo].files_to_run.executable
    command = test[_TestCommandInfo]
    lines = ["export " + _quote("%s=%s" % variable) for variable in command.environment.items()]
    lines.append('set -- %s "$@"\n' % " ".join([_quote(word) for word in ["./" + program.short_path] + command.arguments]))
    runfiles = ctx.runfiles([program]).merge(test[DefaultInfo].default_runfiles)
{% if module %}
    return _run_script(ctx, "\n".join(lines), runfiles)
{% else %}
    inherited = ["PATH", "SYSROOT_FORGE", "SYSROOT_FORGE_CACHE_DIR", "XDG_CACHE_HOME"]
    inherited += ["SYSROOT_FORGE_MIRROR", "SYSROOT_FORGE_CONDA_CHANNEL", "SYSROOT_FORGE_OFFLINE"]
    return _run_script(ctx, "\n".join(lines), runfiles) + [RunEnvironmentInfo(inherited_environment = inherited)]
{% endif %}

_on_target_test = rule(
    implementation = _on_target_test_impl,
    attrs = dict(
        _PLATFORM_ATTRIBUTES.items() + _RUN_ATTRIBUTES.items(),
        test = attr.label(aspects = [_test_command], cfg = _to_platform, executable = True, mandatory = True),
    ),
    test = True,
)

def on_target_test(name, test, tags = [], **kwargs):
    """Builds `test` with the {{ config }} toolchain, and runs it on the libraries of {{ target.name }}.

    Args:
      name: The new test's name.
      test: A cc_test or another program. It keeps its `args`, `data` and `env`.
      tags: More tags. The test is always `local`, because it runs sysroot-forge.
      **kwargs: Other attributes of tests.
    """
    _on_target_test(name = name, test = test, tags = tags + ["local"], **kwargs)
