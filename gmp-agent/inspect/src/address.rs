//! Addresses in a process and in its executable, which must not be mistaken for one another.

use std::fmt;

/// An address in a running process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Address(pub u64);

impl Address {
    /// The address that a pointer holds, unless it is null.
    pub fn from_pointer(pointer: u64) -> Option<Self> {
        (pointer != 0).then_some(Self(pointer))
    }
}

/// An address as the executable was linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkAddress(pub u64);

/// How far from its link addresses an executable was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bias(pub u64);

impl Bias {
    /// Where `address` is in the running process.
    pub fn apply(self, address: LinkAddress) -> Address {
        Address(address.0.wrapping_add(self.0))
    }

    /// Where `address` is in the executable.
    pub fn remove(self, address: Address) -> LinkAddress {
        LinkAddress(address.0.wrapping_sub(self.0))
    }
}

/// Offsets wrap, because both sides may come from another process.
macro_rules! address_arithmetic {
    ($($name:ident),+) => {$(
        impl std::ops::Add<u64> for $name {
            type Output = Self;

            fn add(self, offset: u64) -> Self {
                Self(self.0.wrapping_add(offset))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }
    )+};
}

address_arithmetic!(Address, LinkAddress);
