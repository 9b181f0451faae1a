//! Getting archives. `store` downloads, verifies and caches them, and is the only code that touches the
//! network. `archive` reads their formats, and `centos` finds RPMs in CentOS's repositories.

pub mod archive;
pub mod centos;
mod pinned;
pub mod store;

pub use pinned::{Archive, Origin, PublicUrl, Role};
