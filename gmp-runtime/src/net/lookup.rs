//! From an address as the user gives it to those that a socket takes.
//!
//! `ToSocketAddrs` may borrow and need not be `Send`, so its lookup cannot move to another thread.
//! The types for which std implements it are therefore recognised, and a name in one is copied.

use crate::blocking;
use crate::offload::offload_for;
use crate::sync::{Semaphore, Site};
use gmp_abi::WaitReason;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6, ToSocketAddrs};
use std::panic::Location;
use std::sync::LazyLock;

/// Each lookup holds a thread until it ends, even after a timeout. Without a bound, a name server
/// that is down would take them all.
const MAX_LOOKUPS: u32 = 256;

static LOOKUPS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(MAX_LOOKUPS));

/// The socket addresses that `address` stands for.
///
/// The C library looks a host name up on another thread, so a `timeout` can end the wait. A type
/// of your own cannot be moved there, and is resolved in [`blocking`]: if it may be slow, resolve
/// it in [`offload`](crate::offload()).
///
/// ```
/// use gmp_runtime::{net, time::timeout};
/// use std::time::Duration;
/// # gmp_runtime::run(async {
/// let addresses = timeout(Duration::from_secs(60), net::lookup("localhost:0")).await??;
/// let listener = net::TcpListener::bind(&*addresses)?;
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[track_caller]
pub fn lookup(address: impl ToSocketAddrs) -> impl Future<Output = io::Result<Vec<SocketAddr>>> {
    let site = Location::caller();
    async move {
        match kind(&address) {
            Kind::Name(name) => look_up_elsewhere(name, site).await,
            Kind::Literal | Kind::Unknown => resolve(address),
        }
    }
}

/// [`lookup`] for a call that is not a future.
pub(super) fn resolve(address: impl ToSocketAddrs) -> io::Result<Vec<SocketAddr>> {
    match kind(&address) {
        Kind::Literal => collect(address),
        Kind::Name(_) | Kind::Unknown => blocking(|| collect(address)),
    }
}

fn collect(address: impl ToSocketAddrs) -> io::Result<Vec<SocketAddr>> {
    Ok(address.to_socket_addrs()?.collect())
}

async fn look_up_elsewhere(name: Name, site: Site) -> io::Result<Vec<SocketAddr>> {
    let permit = LOOKUPS.acquire_for(1, WaitReason::Io, site).await;
    let call = move || {
        let _permit = permit;
        match name {
            (host_and_port, None) => collect(host_and_port),
            (host, Some(port)) => collect((host, port)),
        }
    };
    offload_for(WaitReason::Io, site, call).await
}

/// A host and its port, which is `None` if it is part of the text.
type Name = (String, Option<u16>);

enum Kind {
    /// It needs no lookup.
    Literal,
    Name(Name),
    /// A type that is not std's, which may do anything.
    Unknown,
}

fn kind<A: ToSocketAddrs>(address: &A) -> Kind {
    macro_rules! when {
        ($($type:ty),+ => $kind:expr) => {$(
            // SAFETY: the references in these types are shared, and nothing is kept of them.
            if let Some(value) = unsafe { view::<$type, A>(address) } {
                return $kind(value);
            }
        )+};
    }
    when!(SocketAddr, SocketAddrV4, SocketAddrV6, &[SocketAddr] => |_| Kind::Literal);
    when!((IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16) => |_| Kind::Literal);
    when!(&str, String => |text| kind_of_text(text, None));
    when!((&str, u16) => |&(host, port)| kind_of_text(host, Some(port)));
    when!((String, u16) => |pair: &(String, u16)| kind_of_text(&pair.0, Some(pair.1)));
    Kind::Unknown
}

fn kind_of_text(text: &str, port: Option<u16>) -> Kind {
    match port {
        None if text.parse::<SocketAddr>().is_ok() => Kind::Literal,
        Some(_) if text.parse::<IpAddr>().is_ok() => Kind::Literal,
        _ => Kind::Name((text.to_owned(), port)),
    }
}

/// The `T` that `value` is or, through up to three references, leads to.
///
/// # Safety
/// Lifetimes are not compared, so `T` is covariant in its own, and the caller keeps nothing that
/// they borrow for longer than `value`.
unsafe fn view<T, A>(value: &A) -> Option<&T> {
    let ids = [
        typeid::of::<T>(),
        typeid::of::<&T>(),
        typeid::of::<&&T>(),
        typeid::of::<&&&T>(),
    ];
    let depth = ids.iter().position(|&id| id == typeid::of::<A>())?;
    // SAFETY: `A` is `T` behind `depth` references, each of which is a thin pointer.
    unsafe {
        let start = std::ptr::from_ref(value).cast::<T>();
        Some(&*(0..depth).fold(start, |pointer, _| *pointer.cast::<*const T>()))
    }
}
