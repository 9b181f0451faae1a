load("@el6//:defs.bzl", built_for_el6 = "built_for_target", el6_audit_test = "audit_test")
load("@el7//:defs.bzl", "audit_test", "on_target_test")
load("@el7_arm//:defs.bzl", arm_audit_test = "audit_test", built_for_arm = "built_for_target")
load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "hello",
    srcs = ["hello.cc"],
    local_defines = select({
        "@sysroot_forge//glibc:at_least_2.16": ["HAVE_GETAUXVAL"],
        "//conditions:default": [],
    }),
)

audit_test(
    name = "loads_on_el7",
    targets = [":hello"],
)

on_target_test(
    name = "runs_on_el7",
    size = "small",
    test = ":hello",
)

built_for_el6(
    name = "for_el6",
    targets = [":hello"],
)

el6_audit_test(
    name = "loads_on_el6",
    targets = [":for_el6"],
)

built_for_arm(
    name = "for_arm",
    targets = [":hello"],
)

arm_audit_test(
    name = "loads_on_arm",
    targets = [":for_arm"],
)
