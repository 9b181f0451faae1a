"""What a toolchain's declaration may say. Each attribute is the flag of `sysroot-forge make` with the same name."""

CHOICES = {
    "arch": attr.string(doc = "The target's architecture: x86_64 or aarch64."),
    "catalog": attr.label_list(doc = "Files with more targets or repositories.", allow_files = True),
    "clang": attr.string(doc = "Use this major version of Clang, with lld, instead of GCC."),
    "cuda": attr.string(doc = "The CUDA version to download, or the folder of an installed toolkit."),
    "cuda_compiler": attr.string(doc = "What compiles CUDA files: nvcc or clang."),
    "cuda_libraries": attr.string_list(doc = "NVIDIA's libraries to download too, such as cublas."),
    "cudnn": attr.string(doc = "The folder of an installed cuDNN."),
    "cxx_abi": attr.string(doc = "The ABI of std::string: new or old."),
    "cxx_runtime": attr.string(doc = "How the C++ library is linked: static or shared."),
    "devtoolset": attr.string(doc = "Take glibc and the C++ library from the RPMs of this devtoolset."),
    "fortran": attr.bool(doc = "Add gfortran."),
    "gcc": attr.string(doc = "GCC's major version."),
    "gpu_arch": attr.string_list(doc = "The default GPU architectures, such as sm_80."),
    "host_python": attr.bool(doc = "Let builds see this machine's multiarch pyconfig.h."),
    "lock": attr.label(doc = "A forge.lock, which takes the place of every other attribute.", allow_single_file = True),
    "mold": attr.bool(doc = "Link with mold."),
    "nccl": attr.string(doc = "The folder of an installed NCCL."),
    "package": attr.string_list(doc = "Libraries to add to the sysroot, such as zlib."),
    "prefix": attr.string_list(doc = "Folders with the include and lib of libraries that you built or installed."),
    "target": attr.string(doc = "The oldest system on which the result must load, such as el7."),
    "tensorflow": attr.string(doc = "Pick the compiler and the ABI for this release of TensorFlow."),
}

def flags_of(ctx):
    """The command line for a repository's choices.

    Args:
      ctx: The context of a repository rule that has the attributes in CHOICES.

    Returns:
      A list of words.
    """
    flags = []
    for name in CHOICES:
        flag = "--" + name.replace("_", "-")
        given = getattr(ctx.attr, name)
        for value in given if type(given) == "list" else [given]:
            if value == True:
                flags.append(flag)
            elif type(value) == "Label":
                # Reading the file makes Bazel fetch the repository again when the file changes.
                ctx.read(value)
                flags.append("%s=%s" % (flag, ctx.path(value)))
            elif value:
                flags.append("%s=%s" % (flag, value))
    return flags
