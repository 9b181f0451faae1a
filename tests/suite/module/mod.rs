//! The Bazel module, which fetches toolchains by itself.
