//! The ELF note that leads to the status block. It is in a loaded segment, so `strip` keeps it.

/// The note's owner.
pub const NAME: &str = "gmp";

/// The note's type.
pub const TYPE: u32 = 1;

/// The start of the note's content; gmp-runtime's own version follows as text, and then, from 0.2,
/// a zero and the [`crate::Sizes`]. `version` comes first in every version.
#[repr(C, packed(4))]
#[derive(Clone, Copy)]
pub struct Descriptor {
    /// [`crate::VERSION`] as the program was built.
    pub version: u32,
    /// The address of the status block, less the address of this field.
    pub block: i64,
}
