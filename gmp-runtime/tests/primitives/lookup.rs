//! Name lookups, against a `getaddrinfo` that stands in for the C library's in this whole binary.
//! It knows every name as 127.0.0.1, and asks no server.

use crate::on;
use crate::stepped::at_once;
use gmp_runtime::net::{TcpListener, TcpStream, UdpSocket, lookup};
use gmp_runtime::time::timeout;
use gmp_runtime::{current_p, stats};
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::RwLock;
use std::task::{Context, Waker};
use std::time::Duration;

/// A lookup of `slow.test` lasts while this is locked for writing.
static SERVER: RwLock<()> = RwLock::new(());

#[repr(C)]
struct Answer(libc::addrinfo, libc::sockaddr_in);

#[unsafe(no_mangle)]
unsafe extern "C" fn getaddrinfo(
    name: *const c_char,
    _service: *const c_char,
    _hints: *const libc::addrinfo,
    result: *mut *mut libc::addrinfo,
) -> c_int {
    // SAFETY: std passes a name and a place for the result, and zeros are a valid `Answer`.
    unsafe {
        if CStr::from_ptr(name) == c"slow.test" {
            drop(SERVER.read());
        }
        let answer: *mut Answer = Box::into_raw(Box::new(std::mem::zeroed()));
        (*answer).1.sin_family = libc::AF_INET as u16;
        (*answer).1.sin_addr.s_addr = u32::from(Ipv4Addr::LOCALHOST).to_be();
        (*answer).0.ai_family = libc::AF_INET;
        (*answer).0.ai_addrlen = size_of::<libc::sockaddr_in>() as u32;
        (*answer).0.ai_addr = (&raw mut (*answer).1).cast();
        *result = answer.cast();
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn freeaddrinfo(answer: *mut libc::addrinfo) {
    // SAFETY: it is what `getaddrinfo` gave.
    drop(unsafe { Box::from_raw(answer.cast::<Answer>()) });
}

#[test]
fn a_timeout_ends_a_connect_during_its_lookup() {
    async fn times_out(address: impl ToSocketAddrs) {
        let connect = TcpStream::connect(address);
        assert!(timeout(Duration::from_millis(2), connect).await.is_err());
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let stalled = SERVER.write().unwrap();
    on(1, async move {
        let (text, pair) = (format!("slow.test:{port}"), ("slow.test".to_owned(), port));
        times_out(text.as_str()).await;
        times_out(&text.as_str()).await;
        times_out(&text).await;
        times_out(text).await;
        times_out((pair.0.as_str(), port)).await;
        times_out(&pair).await;
        times_out(pair).await;
        // The lookups that were given up hold back no other.
        TcpStream::connect(("quick.test", port)).await.unwrap();
    });
    drop(stalled);
    on(1, TcpStream::connect(("slow.test", port))).unwrap();
}

#[test]
fn a_literal_address_is_used_without_giving_up_the_p() {
    /// Other tests add to the same total, but not during every one of these calls.
    #[track_caller]
    fn keeps_the_p<T>(call: impl Fn() -> T) {
        let is_quiet = |_| {
            let before = stats().handoffs;
            call();
            stats().handoffs == before
        };
        assert!((0..1000).any(is_quiet));
    }
    /// Starts to connect. The port is held by a socket that does not listen.
    fn connect(address: impl ToSocketAddrs) {
        let connect = std::pin::pin!(TcpStream::connect(address));
        let _ = connect.poll(&mut Context::from_waker(Waker::noop()));
    }
    on(1, async {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let held = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let address = held.local_addr().unwrap();
        keeps_the_p(|| connect(address));
        keeps_the_p(|| connect(&[address][..]));
        keeps_the_p(|| connect(address.to_string()));
        keeps_the_p(|| connect(("127.0.0.1", address.port())));
        keeps_the_p(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
        keeps_the_p(|| UdpSocket::bind("127.0.0.1:0").unwrap().connect(address));
    });
    let found = at_once(lookup(("::1", 80))).unwrap();
    assert_eq!(found, [(Ipv6Addr::LOCALHOST, 80).into()]);
}

#[test]
fn an_address_of_the_users_own_type_is_resolved_without_the_p() {
    struct Borrowing<'a>(&'a Cell<Option<usize>>);
    impl ToSocketAddrs for Borrowing<'_> {
        type Iter = std::iter::Empty<SocketAddr>;
        fn to_socket_addrs(&self) -> io::Result<Self::Iter> {
            self.0.set(current_p());
            Ok(std::iter::empty())
        }
    }
    on(1, async {
        let p = Cell::new(Some(0));
        let failed = gmp_runtime::Wait::wait(TcpStream::connect(Borrowing(&p))).unwrap_err();
        assert_eq!(
            (failed.kind(), p.get()),
            (io::ErrorKind::InvalidInput, None)
        );
    });
}
