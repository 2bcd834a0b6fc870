//! Two libraries' channels behind one interface.

use crate::harness::fail;
use tokio::sync::mpsc;

pub trait Channel: 'static {
    type Tx<T: Send + 'static>: Clone + Send + Sync;
    type Rx<T: Send + 'static>: Send;

    fn bounded<T: Send>(capacity: usize) -> (Self::Tx<T>, Self::Rx<T>);

    fn send<T: Send>(
        tx: &Self::Tx<T>,
        message: T,
    ) -> impl Future<Output = Result<(), impl Sized>> + Send;

    fn recv<T: Send>(rx: &mut Self::Rx<T>) -> impl Future<Output = impl Received<T>> + Send;
}

/// What a receive gives. Converting it afterwards saves wrapping its future in another.
pub trait Received<T> {
    fn message(self) -> Option<T>;
}

impl<T> Received<T> for Option<T> {
    fn message(self) -> Option<T> {
        self
    }
}

impl<T, E> Received<T> for Result<T, E> {
    fn message(self) -> Option<T> {
        self.ok()
    }
}

/// Checks what a send gives.
pub fn sent<E>(result: Result<(), E>) {
    result.unwrap_or_else(|_| fail("a channel closed early"));
}

/// tokio's own. It has no unbuffered channel, so it is allowed a buffer of one.
pub struct Mpsc;

impl Channel for Mpsc {
    type Tx<T: Send + 'static> = mpsc::Sender<T>;
    type Rx<T: Send + 'static> = mpsc::Receiver<T>;

    fn bounded<T: Send + 'static>(capacity: usize) -> (Self::Tx<T>, Self::Rx<T>) {
        mpsc::channel(capacity.max(1))
    }

    fn send<T: Send + 'static>(
        tx: &Self::Tx<T>,
        message: T,
    ) -> impl Future<Output = Result<(), impl Sized>> + Send {
        tx.send(message)
    }

    fn recv<T: Send + 'static>(
        rx: &mut Self::Rx<T>,
    ) -> impl Future<Output = impl Received<T>> + Send {
        rx.recv()
    }
}

pub struct Kanal;

impl Channel for Kanal {
    type Tx<T: Send + 'static> = kanal::AsyncSender<T>;
    type Rx<T: Send + 'static> = kanal::AsyncReceiver<T>;

    fn bounded<T: Send + 'static>(capacity: usize) -> (Self::Tx<T>, Self::Rx<T>) {
        kanal::bounded_async(capacity)
    }

    fn send<T: Send + 'static>(
        tx: &Self::Tx<T>,
        message: T,
    ) -> impl Future<Output = Result<(), impl Sized>> + Send {
        tx.send(message)
    }

    fn recv<T: Send + 'static>(
        rx: &mut Self::Rx<T>,
    ) -> impl Future<Output = impl Received<T>> + Send {
        rx.recv()
    }
}
