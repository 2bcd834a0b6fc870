//! The version of Go that built a program. It labels reports and turns away old runtimes; no offset
//! depends on it.

use super::Error;
use super::image::{BUILD_INFO, Image};
use crate::address::LinkAddress;
use crate::symbols::pclntab::varint;

/// The first minor version that passes arguments in registers, as [`super::symbolic`] assumes.
pub const OLDEST: u32 = 17;

const MAX_LEN: usize = 256;

/// The release, such as `go1.26.3`, or `unknown` in a program that hides it.
pub fn supported(image: &Image) -> Result<String, Error> {
    let release = recorded(image).and_then(release);
    match release {
        Some((release, minor)) if minor < OLDEST => Err(Error::TooOld(release.into())),
        Some((release, _)) => Ok(release.into()),
        None => Ok("unknown".into()),
    }
}

/// The minor version of a release.
pub fn minor(version: &str) -> Option<u32> {
    release(version).map(|(_, minor)| minor)
}

fn recorded<'a>(image: &Image<'a>) -> Option<&'a str> {
    let start = image.build_info.or_else(|| {
        image.writable().find_map(|segment| {
            let offset = memchr::memmem::find(segment.bytes, BUILD_INFO)?;
            Some(segment.start + offset as u64)
        })
    })?;
    let [_pointer_size, flags, rest @ ..] = image.from(start)?.strip_prefix(BUILD_INFO)? else {
        return None;
    };
    let is_inline = flags & 2 != 0;
    if !is_inline {
        let [pointer] = image.words(start + 16)?;
        return image.string(LinkAddress(pointer), MAX_LEN);
    }
    let mut bytes = rest.get(16..)?.iter();
    let len = varint(&mut bytes.by_ref().copied())? as usize;
    str::from_utf8(bytes.as_slice().get(..len.min(MAX_LEN))?).ok()
}

/// The release and its minor version, without what vendors and experiments add around them.
fn release(recorded: &str) -> Option<(&str, u32)> {
    let from = &recorded[recorded.find("go1.")?..];
    let release = (from.split(|c: char| !c.is_ascii_alphanumeric() && c != '.')).next()?;
    let minor = release[4..].split(|c: char| !c.is_ascii_digit()).next()?;
    Some((release, minor.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::release;

    #[test]
    fn a_release_is_found_among_what_vendors_add() {
        for (recorded, expected) in [
            ("go1.26.3", Some(("go1.26.3", 26))),
            ("go1.21rc2", Some(("go1.21rc2", 21))),
            ("go1.22.1 X:boringcrypto", Some(("go1.22.1", 22))),
            ("go1.26.0-X:nodwarf5", Some(("go1.26.0", 26))),
            ("devel go1.27-0a1b2c3 Tue Jan 5", Some(("go1.27", 27))),
            ("go1.9\x1b[2J", Some(("go1.9", 9))),
            ("unknown", None),
        ] {
            assert_eq!(release(recorded), expected);
        }
    }
}
