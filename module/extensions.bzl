"""The extension `forge`, which declares toolchains in MODULE.bazel."""

load("//private:choices.bzl", "CHOICES")
load("//private:repositories.bzl", "declare_toolchain")

def _tags_by_name(modules):
    """The root module comes first, so its toolchain replaces a dependency's toolchain of the same name."""
    chosen = {}
    for module in modules:
        own_names = []
        for tag in module.tags.toolchain:
            if tag.name in own_names:
                fail("The module %s declares two toolchains named %s. Give each its own name." % (module.name, tag.name))
            own_names.append(tag.name)
            chosen.setdefault(tag.name, tag)
    return chosen

def _forge_impl(ctx):
    tags = _tags_by_name(ctx.modules)
    for name, tag in tags.items():
        choices = {choice: getattr(tag, choice) for choice in CHOICES}
        declare_toolchain(name, choices, siblings = [other for other in tags if other != name])

    # `reproducible` keeps the extension out of MODULE.bazel.lock. It came in the same release as `watch`.
    return ctx.extension_metadata(reproducible = True) if hasattr(ctx, "watch") else None

_toolchain = tag_class(
    doc = "One toolchain. Give it a `target` and the choices of `sysroot-forge make`, or a `lock`.",
    attrs = dict(CHOICES, name = attr.string(doc = "The repository's name, for use_repo.", mandatory = True)),
)

forge = module_extension(
    implementation = _forge_impl,
    tag_classes = {"toolchain": _toolchain},
)
