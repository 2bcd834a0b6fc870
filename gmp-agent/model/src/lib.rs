//! What gmp-agent knows about a process, whichever runtime it has, and what it makes of that.
//!
//! Nothing here reads a file, a process or a clock, so all of it can be stored and replayed.

pub mod diagnosis;
pub mod facts;
pub mod history;
pub mod ids;
pub mod record;
pub mod text;
pub mod words;
