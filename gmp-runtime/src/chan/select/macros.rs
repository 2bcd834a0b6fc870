//! The syntax of `select!`.

/// Waits for the first of several operations, does exactly that one, and runs its arm.
///
/// ```
/// use gmp_runtime::{chan, select};
/// use std::time::Duration;
/// # gmp_runtime::run(async {
/// let (_jobs_tx, jobs) = chan::bounded::<u32>(0);
/// let (reports, _reports_rx) = chan::bounded(0);
/// let mut report = Some(String::from("idle"));
/// select! {
///     job = jobs.recv() => println!("{job:?}"),
///     sent = reports.send_from(&mut report) => sent.unwrap(),
///     timeout(Duration::from_millis(1)) => println!("still holding {report:?}"),
/// }
/// # });
/// ```
///
/// | arm | is chosen when |
/// |---|---|
/// | `message = rx.recv()` | a message comes, or the channel is closed and empty |
/// | `result = tx.send_from(&mut slot)` | the message is sent or the channel is closed; otherwise the message stays in `slot` |
/// | `result = tx.send(value)` | the same, for a `Copy` value |
/// | `output = future` | any other future ends; otherwise it is dropped |
/// | `timeout(duration)` | that much time has passed |
/// | `default` | no other arm is ready; it comes last |
///
/// Of the arms that are ready, each is as likely to be chosen as the next. An arm followed by
/// `, if condition` is left out, unevaluated, when the condition is false. Patterns must be
/// irrefutable. The operations have been dropped by the time that the chosen arm runs, and it may
/// `break`, `return` and wait.
///
/// A send that could lose its message does not compile:
///
/// ```compile_fail,E0277
/// # async fn f(tx: gmp_runtime::chan::Sender<String>) {
/// gmp_runtime::select! {
///     _ = tx.send(String::new()) => {}
///     default => {}
/// }
/// # }
/// ```
#[macro_export]
macro_rules! select {
    ($($arms:tt)*) => {
        $crate::__select!(@parse awaited [] $($arms)*)
    };
}

/// [`select!`] for a stackful goroutine or a plain thread: it waits as `.wait()` does.
#[macro_export]
macro_rules! select_wait {
    ($($arms:tt)*) => {
        $crate::__select!(@parse waited [] $($arms)*)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __select {
    // Each arm becomes `{ pattern, operation, [guard], body }`.
    (@parse $how:ident $done:tt $(,)?) => {
        $crate::__select!(@run $how $done Wait [])
    };
    (@parse $how:ident $done:tt default => $body:expr $(,)?) => {
        $crate::__select!(@run $how $done Otherwise [$body])
    };
    (@parse $how:ident $done:tt timeout($duration:expr) $(, if $guard:expr)? => $($rest:tt)*) => {
        $crate::__select!(@parse $how $done () = $crate::time::sleep($duration) $(, if $guard)? => $($rest)*)
    };
    (@parse $how:ident [$($done:tt)*] $bind:pat = $op:expr $(, if $guard:expr)? => $body:block, $($rest:tt)*) => {
        $crate::__select!(@parse $how [$($done)* { $bind, $op, [$($guard)?], $body }] $($rest)*)
    };
    (@parse $how:ident [$($done:tt)*] $bind:pat = $op:expr $(, if $guard:expr)? => $body:block $($rest:tt)*) => {
        $crate::__select!(@parse $how [$($done)* { $bind, $op, [$($guard)?], $body }] $($rest)*)
    };
    (@parse $how:ident [$($done:tt)*] $bind:pat = $op:expr $(, if $guard:expr)? => $body:expr $(, $($rest:tt)*)?) => {
        $crate::__select!(@parse $how [$($done)* { $bind, $op, [$($guard)?], $body }] $($($rest)*)?)
    };

    (@run $how:ident [$($arm:tt)*] $end:ident $otherwise:tt) => {{
        let chosen = {
            #[allow(unused_imports)]
            use $crate::chan::select::IntoArm as _;
            $crate::__select!(@$how $crate::chan::select::Select::new($crate::__select!(@chain $end $($arm)*)))
        };
        $crate::__select!(@match chosen $otherwise $($arm)*)
    }};
    (@awaited $select:expr) => { $select.await };
    (@waited $select:expr) => { $crate::Wait::wait($select) };

    (@chain $end:ident) => { $crate::chan::select::$end };
    (@chain $end:ident { $bind:pat, $op:expr, [], $body:expr } $($rest:tt)*) => {
        $crate::chan::select::Chain::new($op.into_arm(), $crate::__select!(@chain $end $($rest)*))
    };
    (@chain $end:ident { $bind:pat, $op:expr, [$guard:expr], $body:expr } $($rest:tt)*) => {
        $crate::chan::select::Chain::new(
            if $guard { ::core::option::Option::Some($op.into_arm()) } else { ::core::option::Option::None },
            $crate::__select!(@chain $end $($rest)*),
        )
    };

    (@match $chosen:ident []) => { match $chosen {} };
    (@match $chosen:ident [$otherwise:expr]) => { match $chosen { () => $otherwise } };
    (@match $chosen:ident $otherwise:tt { $bind:pat, $op:expr, $guard:tt, $body:expr } $($rest:tt)*) => {
        match $chosen {
            $crate::chan::select::Chosen::First($bind) => $body,
            $crate::chan::select::Chosen::Rest(rest) => $crate::__select!(@match rest $otherwise $($rest)*),
        }
    };
}
