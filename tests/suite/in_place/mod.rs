//! `repair --in-place`, on installed trees.
