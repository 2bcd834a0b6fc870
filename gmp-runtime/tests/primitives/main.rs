//! Channels, `select!`, locks, cancellation, sockets, and the examples that use them.

mod cancel;
mod channels;
mod examples;
mod giving_up;
mod locks;
mod lookup;
mod net;
mod offload;
mod select;
mod stepped;
mod stress;
mod wakers;

/// Runs `body` on a runtime with this many Ps.
fn on<T: Send + 'static>(procs: usize, body: impl Future<Output = T> + Send + 'static) -> T {
    gmp_runtime::Builder::new().maxprocs(procs).run(body)
}
