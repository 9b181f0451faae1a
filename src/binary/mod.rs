//! What a finished program or library needs. `loader` models the target's dynamic loader, `audit`
//! reports what that model finds, and `repair` edits files until the model finds nothing wrong.

pub mod audit;
pub mod loader;
pub mod repair;
