//! What is found on the host: the enclosing Bazel workspace and the Bazel that it pins, a TensorFlow checkout, an
//! installed CUDA toolkit, a prefix, and Python's multiarch header. This code only looks, and `plan` decides.
//! Python's header is the only finding that does not affect the lock.

pub mod bazel_version;
pub mod prefix;
pub mod python;
pub mod tensorflow;
pub mod toolkit;
pub mod workspace;
