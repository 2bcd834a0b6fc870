//! Serializes codes by their names, which never change, and not by their numbers.

pub use serde;

/// Implements `Serialize` and `Deserialize` for enums that [`crate::codes`] defined.
#[macro_export]
macro_rules! serde_by_name {
    ($($name:ty),+) => {$(const _: () = {
        use $crate::by_name::serde::{Deserialize, Deserializer, Serialize, Serializer, de};

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        struct Name;

        impl de::Visitor<'_> for Name {
            type Value = $name;

            fn expecting(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
                f.write_str(concat!("the name of a ", stringify!($name)))
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<$name, E> {
                let found = <$name>::ALL.into_iter().find(|code| code.name() == name);
                found.ok_or_else(|| E::invalid_value(de::Unexpected::Str(name), &self))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Name)
            }
        }
    };)+};
}

use crate::{GStatus, MState, PStatus, Source, WaitReason};
serde_by_name!(GStatus, MState, PStatus, Source, WaitReason);
