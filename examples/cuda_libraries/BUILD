load("//toolchain:defs.bzl", "cuda_library")

cuda_library(
    name = "square",
    srcs = ["square.cu"],
    hdrs = ["square.cuh"],
    rdc = True,
)

cuda_library(
    name = "fill",
    srcs = ["fill.cu"],
    hdrs = ["fill.h"],
    rdc = True,
    visibility = ["//visibility:public"],
    deps = [":square"],
)

cc_binary(
    name = "sums",
    srcs = ["sums.cc"],
    deps = [
        ":fill",
        "//toolchain:cublas",
        "//toolchain:cusparse",
    ],
)
