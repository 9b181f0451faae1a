load("//toolchain:defs.bzl", "audit_test", "cuda_library")

cuda_library(
    name = "scale_kernel",
    srcs = ["scale_kernel.cu.cc"],
    hdrs = ["scale_kernel.h"],
    copts = ["-nvcc_options=relaxed-constexpr"],
    deps = [
        "//toolchain:tensorflow_cuda_headers",
        "@tensorflow//:framework",
    ],
)

cc_binary(
    name = "scale_op.so",
    srcs = ["scale_op.cc"],
    linkshared = True,
    deps = [
        ":scale_kernel",
        "@tensorflow//:framework",
    ],
)

audit_test(
    name = "loads_on_target",
    allow = ["libtensorflow_framework.so.*"],
    targets = [":scale_op.so"],
)
