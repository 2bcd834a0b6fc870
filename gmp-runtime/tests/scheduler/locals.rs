//! Goroutine-local values.

use crate::stackful::stackful;
use crate::{Count, HOUR, MILLISECOND, until, with_ps};
use gmp_runtime::time::sleep;
use gmp_runtime::{Wait, blocking, go, goroutine_local, gosched, num_goroutine};
use std::cell::{Cell, RefCell};

goroutine_local! {
    static NUMBER: Cell<usize> = Cell::new(0);
    static DOUBLE: usize = 2 * NUMBER.with(Cell::get);
    static KEPT: RefCell<Option<Box<dyn Send>>> = RefCell::new(None);
}

fn keep(value: impl Send + 'static) {
    KEPT.with(|kept| kept.replace(Some(Box::new(value))));
}

#[test]
fn a_value_starts_fresh_and_follows_its_goroutine() {
    async fn body(n: usize) {
        assert_eq!(NUMBER.with(|number| number.replace(n)), 0);
        gosched().await;
        sleep(MILLISECOND).await;
        assert_eq!(blocking(|| DOUBLE.with(|double| *double)), 2 * n);
    }
    NUMBER.with(|number| number.set(9));
    with_ps(4).run(async {
        for _ in 0..3 {
            let pair = |n| [go(body(n)), stackful(move || body(n + 100).wait())];
            for goroutine in (1..50).flat_map(pair).collect::<Vec<_>>() {
                goroutine.await.unwrap();
            }
        }
    });
    assert_eq!(NUMBER.with(Cell::get), 9);
}

#[test]
fn a_stackful_goroutine_can_wait_while_it_borrows_a_value() {
    let borrow = |n| {
        NUMBER.with(|number| {
            number.set(n);
            sleep(MILLISECOND).wait();
            assert_eq!((number.get(), DOUBLE.with(|double| *double)), (n, 2 * n));
        });
    };
    with_ps(4).run(async {
        for goroutine in (0..50)
            .map(|n| stackful(move || borrow(n)))
            .collect::<Vec<_>>()
        {
            goroutine.await.unwrap();
        }
    });
}

#[test]
fn values_are_dropped_before_the_join_on_a_panic_and_at_shutdown() {
    let (dropped, parked) = (Count::default(), Count::default());
    with_ps(1).preempt(false).run(async {
        let [first, second, third] = [(); 3].map(|()| dropped.on_drop());
        go(async { keep(first) }).await.unwrap();
        assert_eq!(dropped.get(), 1);
        let fails = stackful(|| {
            keep(second);
            panic!("on purpose");
        });
        assert!(fails.await.is_err());
        assert_eq!(dropped.get(), 2);
        let counted = parked.clone();
        go(async move { (keep(third), counted.add(), sleep(HOUR).await) });
        until("it is parked", || parked.get() == 1).await;
    });
    assert_eq!(dropped.get(), 3);
}

#[test]
fn a_destructor_may_make_another_value_and_panic() {
    struct Hands(Count);
    impl Drop for Hands {
        fn drop(&mut self) {
            keep(self.0.on_drop());
            panic!("on purpose");
        }
    }
    let dropped = Count::default();
    let hands = Hands(dropped.clone());
    with_ps(1)
        .run(async { go(async { keep(hands) }).await })
        .unwrap();
    assert_eq!(dropped.get(), 1);
}

#[test]
fn a_value_made_by_the_destructor_of_a_result_does_not_reach_the_next_goroutine() {
    struct Marks(Count);
    impl Drop for Marks {
        fn drop(&mut self) {
            NUMBER.with(|number| number.set(7));
            keep(self.0.on_drop());
        }
    }
    let dropped = Count::default();
    with_ps(1).preempt(false).run(async {
        let marks = Marks(dropped.clone());
        drop(go(async { marks }));
        until("it has ended", || num_goroutine() == 1).await;
        assert_eq!(go(async { NUMBER.with(Cell::get) }).await.unwrap(), 0);
        assert_eq!(dropped.get(), 1);
    });
}
