load("//toolchain:defs.bzl", "audit_test")

cc_library(
    name = "greeting",
    srcs = [
        "clock.c",
        "greeting.cc",
        "motto.S",
    ],
    hdrs = ["greeting.h"],
)

cc_binary(
    name = "hello",
    srcs = ["hello.cc"],
    deps = [":greeting"],
)

cc_binary(
    name = "libplugin.so",
    srcs = ["plugin.cc"],
    linkshared = True,
    deps = [":greeting"],
)

# Bazel builds `hello` a second time, as a tool, and runs it on the build host.
genrule(
    name = "tool_greeting",
    outs = ["tool_greeting.txt"],
    cmd = "$(location :hello) > $@",
    tools = [":hello"],
)

cc_test(
    name = "greeting_test",
    size = "small",
    srcs = ["greeting_test.cc"],
    data = [
        ":libplugin.so",
        ":tool_greeting",
    ],
    deps = [":greeting"],
)

audit_test(
    name = "loads_on_target",
    targets = [
        ":hello",
        ":libplugin.so",
    ],
)
