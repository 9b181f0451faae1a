load("//toolchain:defs.bzl", "cuda_library")

cuda_library(
    name = "squares",
    srcs = ["squares.cu.cc"],
    hdrs = ["squares.h"],
)

cc_binary(
    name = "sum_squares",
    srcs = ["sum_squares.cc"],
    deps = [":squares"],
)

cc_binary(
    name = "driver_version",
    srcs = ["driver_version.c"],
    deps = ["//toolchain:cuda_driver"],
)
