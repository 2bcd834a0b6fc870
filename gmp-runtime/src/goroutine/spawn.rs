//! Making a goroutine.

use super::{G, JoinHandle, body};
use crate::publish;
use crate::sched::M;
use gmp_abi::PackedStr;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How many ids an M takes at a time.
const ID_BATCH: u64 = 1024;

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// Starts a goroutine that runs `future`, on the runtime of the calling goroutine.
///
/// # Panics
/// Outside a runtime. A plain thread starts goroutines through a [`crate::Handle`].
#[track_caller]
#[inline]
pub fn go<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    Identity::of::<F>().go(future)
}

/// What a goroutine runs and where it was started, as reports show them.
#[derive(Clone, Copy)]
pub(crate) struct Identity {
    body: PackedStr,
    site: &'static Location<'static>,
}

impl Identity {
    #[track_caller]
    #[inline(always)]
    pub(crate) fn of<Body>() -> Self {
        Self {
            body: PackedStr::new(std::any::type_name::<Body>()),
            site: Location::caller(),
        }
    }

    #[track_caller]
    #[inline(always)]
    pub(crate) fn go<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let m = M::expect("go");
        let g = create(Some(m), self, future);
        m.start(g);
        // SAFETY: a goroutine is born with the flag for a handle, and this is that handle.
        unsafe { JoinHandle::new(g) }
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let start = std::ptr::with_exposed_provenance(self.body.address() as usize);
        // SAFETY: these are the bytes of a `&'static str`.
        let body = unsafe { std::slice::from_raw_parts(start, self.body.size()) };
        let body = body.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        write!(f, "{body}, started at {}", self.site)
    }
}

impl G {
    /// The identity of a goroutine that has been seen alive, or of a later one in the same G. If
    /// the G's page has been given back since, it has no body, and the caller's site.
    #[track_caller]
    pub(crate) fn identity(&self) -> Identity {
        let site = self.record.spawn_site.load(Relaxed) as usize;
        // SAFETY: the field holds 0, or the site that `create` stored.
        let site = unsafe { std::ptr::with_exposed_provenance::<Location>(site).as_ref() };
        let body = Some(self.record.body.load(Relaxed)).filter(|&body| body != 0);
        Identity {
            body: body.map_or(PackedStr::new(""), PackedStr),
            site: site.unwrap_or(Location::caller()),
        }
    }
}

/// A G that holds `future` and is still dead.
#[inline(always)]
pub(crate) fn create<F: Future>(m: Option<&M>, identity: Identity, future: F) -> &'static G {
    let g = body::install(m.map(|m| &m.free_gs), future);
    let id = match m {
        Some(m) => next_id(m),
        None => NEXT_ID.fetch_add(1, Relaxed),
    };
    let site = publish::address(identity.site);
    g.record.id.store(id, Relaxed);
    g.record.body.store(identity.body.0, Relaxed);
    g.record.spawn_site.store(site, Relaxed);
    g
}

#[inline(always)]
fn next_id(m: &M) -> u64 {
    let (mut next, mut end) = m.ids.get();
    if next == end {
        next = NEXT_ID.fetch_add(ID_BATCH, Relaxed);
        end = next + ID_BATCH;
    }
    m.ids.set((next + 1, end));
    next
}
