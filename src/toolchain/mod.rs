//! Making a toolchain. Each stage takes the value of the stage before it, and returns a new value:
//!
//! ```text
//! choices, catalog, host -> Plan -> Resolved -> Payload -> RenderModel -> files, Lock
//!                           plan    resolve     assemble   render         lock, output
//! ```

pub mod assemble;
pub mod choices;
pub mod host;
pub mod lock;
pub mod output;
pub mod plan;
pub mod render;
pub mod resolve;
pub mod spec;
