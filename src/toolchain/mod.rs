//! Making a toolchain. Each stage takes the value of the stage before it, and returns a new value:
//!
//! ```text
//! choices, catalog, host -> Plan -> Resolved -> Payload -> RenderModel -> files, Lock
//!                           plan    resolve     assemble   render         lock, output
//! ```
//!
//! The commands that use a finished toolchain see it as an `OpenedToolchain`.

pub mod assemble;
pub mod choices;
pub mod host;
pub mod lock;
mod opened;
pub mod output;
pub mod plan;
pub mod render;
pub mod resolve;
pub mod spec;

pub use opened::{OpenedToolchain, PresentPayload};
