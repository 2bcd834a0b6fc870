//! The recording, and the ring that takes its events to the agent.

use crate::task::Task;
use aya_ebpf::bindings::{BPF_F_MMAPABLE, BPF_RB_NO_WAKEUP};
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, RingBuf};
use gmp_ebpf::trace::{Event, Recording};

#[map]
static RECORDING: Array<Recording> = Array::with_max_entries(1, BPF_F_MMAPABLE);

/// The agent sets the size.
#[map]
static EVENTS: RingBuf = RingBuf::with_byte_size(4096, 0);

/// The recording, if `task` belongs to its process.
#[inline(always)]
pub fn recording_of(task: Task) -> Option<&'static Recording> {
    let recording = RECORDING.get(0)?;
    (recording.tgid.get() == u64::from(task.tgid())).then_some(recording)
}

/// Records the event that `describe` gives, or counts it as missed.
#[inline(always)]
pub fn record(recording: &Recording, describe: impl FnOnce() -> Event) {
    if recording.paused_at.get() == 0 {
        let event = describe();
        // The agent polls: waking it would cost the process an interrupt.
        if EVENTS
            .output::<Event>(&event, BPF_RB_NO_WAKEUP.into())
            .is_ok()
        {
            return;
        }
        if recording.paused_at.get() == 0 {
            recording.paused_at.set(event.time);
        }
    }
    recording.missed.add(1);
}
