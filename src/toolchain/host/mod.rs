//! What is found on this machine: the enclosing Bazel workspace, a TensorFlow checkout, an installed
//! CUDA toolkit, a prefix, and Python's multiarch header. The last does not affect the lock.

pub mod bazel_version;
pub mod prefix;
pub mod python;
pub mod tensorflow;
pub mod toolkit;
pub mod workspace;
