//! Programs whose status block has more fields than the agent's, or fewer.

use crate::programs::known;
use gmp_abi::Sizes;
use gmp_inspect::layout::Layout;

/// The layout of a program whose note has been changed by `change`, from the zero after its version.
fn layout(change: impl FnOnce(&mut [u8])) -> Layout {
    let mut file = std::fs::read(known()).unwrap();
    let sizes = [
        &[0][..],
        &Sizes::CURRENT.block.to_le_bytes(),
        &Sizes::CURRENT.scheduler.to_le_bytes(),
    ];
    let at = memchr::memmem::find(&file, &sizes.concat()).unwrap();
    change(&mut file[at..][..1 + size_of::<Sizes>()]);
    gmp_inspect::resolve::resolve(&file)
        .unwrap()
        .unwrap()
        .layout
}

fn same(one: &Layout, other: &Layout) -> bool {
    let version = String::new();
    let text = |layout: &Layout| {
        format!(
            "{:?}",
            Layout {
                version: version.clone(),
                ..layout.clone()
            }
        )
    };
    text(one) == text(other)
}

#[test]
fn a_program_from_before_the_sizes_or_with_further_fields_is_read_in_full() {
    let current = layout(|_| ());
    assert_eq!(current.version, env!("CARGO_PKG_VERSION"));
    assert!(same(&current, &layout(|note| note[1..].fill(1))));
    let first = layout(|note| note[1 + std::mem::offset_of!(Sizes, g)] = Sizes::FIRST.g as u8);
    assert!(same(&first, &layout(|note| note.fill(b'x'))));
    assert_eq!(
        [current, first].map(|it| it.walk.unwrap().counts_runs()),
        [true, false]
    );
}

#[test]
fn a_field_that_a_program_lacks_is_absent_and_the_rest_is_read() {
    let mut older = layout(|note| note[1 + std::mem::offset_of!(Sizes, p)] = 40);
    let current = layout(|_| ());
    assert!(older.ps.stolen.is_none() && current.ps.stolen.is_some());
    older.ps.stolen = current.ps.stolen;
    assert!(same(&older, &current));
}
