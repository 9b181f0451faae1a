"""The macro that declares a toolchain in a WORKSPACE."""

load("//private:repositories.bzl", "declare_toolchain")

def forge_toolchain(name, **choices):
    """Declares the repository `name`, and registers its toolchain for its own platform.

    Args:
      name: The repository's name.
      **choices: A `target` and the choices of `sysroot-forge make`, or a `lock`.
    """
    declare_toolchain(name, choices, siblings = [])
    native.register_toolchains("@%s//:platform_toolchain" % name)
