//! What users see. It gets snapshots of the fleet and its gate for reads on demand, never a live process.

pub mod explanation;
pub mod http;
pub mod metrics;
pub mod pprof;
pub mod top;
pub mod view;
