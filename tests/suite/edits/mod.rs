//! An edited program or library behaves as it did before.
