"""Makes this Python build modules for another architecture. sysroot-forge's Pythons import this as they start.

A build backend asks its own Python what to name modules and wheels. So the backend and its children are told that
they run on the other architecture. Installers are not, because the build's tools must run on this machine.
"""

import os
import sys

# The scripts by which pip, `build` and old projects call a backend.
BACKEND_SCRIPTS = ("_in_process.py", "setup.py")
SETTINGS_WITH_ARCHITECTURE = ("EXT_SUFFIX", "SO", "SOABI", "MULTIARCH", "HOST_GNU_TYPE")


def script_name() -> str:
    # Python 3.7 has no `argv` yet at this point.
    arguments: list[str] = getattr(sys, "argv", [""])
    return os.path.basename(arguments[0])


def runs_a_backend() -> bool:
    if script_name() != "-c":
        return script_name() in BACKEND_SCRIPTS
    # uv passes the call of the backend as a program on the command line.
    with open("/proc/self/cmdline", "rb") as command_line:
        return b"backend.build_" in command_line.read()


def pretend(own_arch: str, other_arch: str) -> None:
    import importlib.machinery

    real = os.uname()
    os.uname = lambda: os.uname_result((real.sysname, real.nodename, real.release, real.version, other_arch))

    # sysconfig and distutils each copy their values from this module.
    settings = importlib.import_module(f"_sysconfigdata_{sys.abiflags}_linux_{own_arch}-linux-gnu").build_time_vars
    for name in SETTINGS_WITH_ARCHITECTURE:
        if name in settings:
            settings[name] = settings[name].replace(own_arch, other_arch)

    # The import system has a list of its own, so this Python still loads its own modules.
    suffixes = [suffix.replace(own_arch, other_arch) for suffix in importlib.machinery.EXTENSION_SUFFIXES]
    importlib.machinery.EXTENSION_SUFFIXES = suffixes  # type: ignore[misc]

    # In a cross build, maturin does not ask Python for its version. It reads the version from the program's name.
    versioned_name = f"python3.{sys.version_info.minor}{sys.abiflags.replace('m', '')}"
    versioned_program = os.path.join(os.path.dirname(sys.executable), versioned_name)
    if os.path.exists(versioned_program):
        sys.executable = versioned_program


def give_meson_the_cross_file() -> None:
    """Meson takes a cross file only on its command line, which meson-python writes."""
    is_meson_setup = script_name() in ("meson", "meson.py") and sys.argv[1:2] == ["setup"]
    if is_meson_setup and "FORGE_CROSS_FILE" in os.environ:
        # It goes first, so that the project's own cross files win.
        sys.argv.insert(2, "--cross-file=" + os.environ["FORGE_CROSS_FILE"])


def main() -> None:
    own_arch = os.uname().machine
    other_arch = os.environ.get("FORGE_CROSS_ARCH", own_arch)
    if other_arch == own_arch:
        return
    # Python itself takes the platform of a wheel from this variable, and children inherit it.
    other_platform = f"linux-{other_arch}"
    if runs_a_backend():
        os.environ["_PYTHON_HOST_PLATFORM"] = other_platform
    if os.environ.get("_PYTHON_HOST_PLATFORM") == other_platform:
        pretend(own_arch, other_arch)
        give_meson_the_cross_file()


main()
