def _include_source_impl(ctx):
    ctx.actions.write(ctx.outputs.out, "#include \"%s\"\n" % ctx.file.src.path)

# Unlike a genrule, this needs no shell on a remote worker.
_include_source = rule(
    implementation = _include_source_impl,
    attrs = {
        "out": attr.output(),
        "src": attr.label(allow_single_file = True),
    },
)

def _as_cxx_source(name, index, source, tags):
    """Not every Bazel compiles a .cu file, so a .cu.cc file includes it."""
    stem = "%s_cu/%d/%s" % (name, index, source.replace(":", "/").split("/")[-1])
    _include_source(
        name = "%s_cu_%d" % (name, index),
        src = source,
        out = stem + ".cc",
        tags = tags,
        visibility = ["//visibility:private"],
    )
    return stem + ".cc"

def cuda_library(name, copts = [], deps = [], srcs = [], rdc = False, **kwargs):
    """A cc_library whose sources are CUDA, linked with the static CUDA runtime.

    Args:
      name: The library's name.
      copts: More flags, such as `--cuda-gpu-arch=sm_80` or `-nvcc_options=use_fast_math`.
      deps: More libraries.
      srcs: Files that end in .cu or .cu.cc, and private headers. A select() can hold only the last two.
      rdc: Relocatable device code, which may call and be called by that of other such libraries.
      **kwargs: Other attributes of cc_library.
    """
{% if bazel.has_canonical_labels %}
    cudart = Label(":cudart")
{% else %}
    cudart = "{{ bazel.package }}:cudart"
{% endif %}
    if type(srcs) == "list":
        included = [source for source in srcs if str(source).endswith(".cu") or str(source).endswith(".cuh")]
        srcs = [source for source in srcs if source not in included] + [
            _as_cxx_source(name, index, str(source), kwargs.get("tags", []))
            for index, source in enumerate(included)
            if str(source).endswith(".cu")
        ]
        kwargs["textual_hdrs"] = kwargs.get("textual_hdrs", []) + included

    # Both features expect one compile that only the host's compiler makes.
    kwargs["features"] = kwargs.get("features", []) + ["-parse_headers", "-thin_lto"]
    if rdc:
        named = [flag for flag in (copts if type(copts) == "list" else []) if flag.startswith("--cuda-gpu-arch=")]
        gpus = [flag.replace("--cuda-gpu-arch", "-DFORGE_DEVICE_LINK") for flag in named]
        kwargs["linkopts"] = kwargs.get("linkopts", []) + (gpus or ["-DFORGE_DEVICE_LINK"]) + ["-lcudadevrt"]

        # Device code cannot call across shared libraries.
        kwargs["linkstatic"] = True
        copts = copts + ["-fcuda-rdc"]
    {% if not bazel.needs_rules_cc %}native.{% endif %}cc_library(name = name, srcs = srcs, copts = ["-x", "cuda"] + copts, deps = deps + [cudart], **kwargs)
