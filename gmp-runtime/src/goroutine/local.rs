//! Goroutine-local values.

use super::body;
use crate::sched::M;
use std::any::Any;
use std::cell::RefCell;

/// Declares values of which each goroutine has its own, made on first use and dropped when the
/// goroutine ends. They follow it from thread to thread. Outside a goroutine, the thread has one.
///
/// ```
/// use std::cell::Cell;
///
/// gmp_runtime::goroutine_local! {
///     static REQUEST: Cell<u64> = Cell::new(0);
/// }
///
/// gmp_runtime::run(async {
///     REQUEST.with(|request| request.set(7));
///     let other = gmp_runtime::go(async { REQUEST.with(Cell::get) });
///     assert_eq!(other.await.unwrap(), 0);
///     assert_eq!(REQUEST.with(Cell::get), 7);
/// });
/// ```
#[macro_export]
macro_rules! goroutine_local {
    ($($(#[$meta:meta])* $visibility:vis static $name:ident: $kind:ty = $value:expr;)+) => {$(
        $(#[$meta])*
        $visibility static $name: $crate::LocalKey<$kind> = $crate::LocalKey::new(|| $value);
    )+};
}

/// A value declared with [`goroutine_local!`].
#[derive(Debug)]
pub struct LocalKey<T> {
    make: fn() -> T,
}

impl<T: Send + 'static> LocalKey<T> {
    #[doc(hidden)]
    pub const fn new(make: fn() -> T) -> Self {
        Self { make }
    }

    /// Calls `read` with the current goroutine's value.
    pub fn with<R>(&'static self, read: impl FnOnce(&T) -> R) -> R {
        thread_local!(static OF_THREAD: Values = Values::default());
        match M::current_goroutine() {
            Some(g) => read(g.extras().locals.get(self)),
            None => OF_THREAD.with(|values| read(values.get(self))),
        }
    }
}

/// The values of one goroutine, by the address of their key.
#[derive(Default)]
pub(super) struct Values(RefCell<Vec<(usize, Box<dyn Any + Send>)>>);

impl Values {
    fn get<T: Send + 'static>(&self, key: &'static LocalKey<T>) -> &T {
        let address = std::ptr::from_ref(key).addr();
        let find = || {
            let values = self.0.borrow();
            let (_, value) = values.iter().find(|(key, _)| *key == address)?;
            value.downcast_ref::<T>().map(std::ptr::from_ref)
        };
        let value = find().or_else(|| {
            let made = Box::new((key.make)());
            self.0.borrow_mut().push((address, made));
            find()
        });
        // SAFETY: the box stays until `drop_all`, which runs when no `with` is under way.
        unsafe { &*value.expect("it was just added") }
    }

    /// Drops the values, newest first, and any that their destructors make.
    pub(super) fn drop_all(&self) {
        std::iter::from_fn(|| self.0.borrow_mut().pop()).for_each(body::discard);
    }
}
