//! The offsets of structs' members, from the kernel's description of its own types.
//!
//! aya keeps members private. The libraries that show them build every one of the 150,000 types
//! first, which takes 0.15 s and twice the memory that the whole agent needs. This only indexes them.

const MAGIC: u32 = 0xeb9f;
const STRUCT: u32 = 4;
const UNION: u32 = 5;

/// The words that each kind of type has after its first three: a fixed number, and so many for
/// each of its items. The index is the kind.
const EXTRA_WORDS: [(usize, usize); 20] = {
    let mut words = [(0, 0); _];
    let (int, array, enum32, prototype, var, section, tag, enum64) = (1, 3, 6, 13, 14, 15, 17, 19);
    [words[int], words[var], words[tag]] = [(1, 0); _];
    words[array] = (3, 0);
    [words[enum32], words[prototype]] = [(0, 2); _];
    [
        words[STRUCT as usize],
        words[UNION as usize],
        words[section],
        words[enum64],
    ] = [(0, 3); _];
    words
};

type Word = [u8; 4];

/// A BTF file.
pub struct Btf<'a> {
    words: &'a [Word],
    /// Where each type starts in `words`. The first has the id 1.
    starts: Vec<u32>,
    strings: &'a [u8],
}

fn number(word: Word) -> u32 {
    u32::from_ne_bytes(word)
}

/// The kind of a type and the number of its items, from its second word.
fn kind_and_items(info: Word) -> (u32, usize) {
    (number(info) >> 24 & 0x7f, number(info) as usize & 0xff_ffff)
}

impl<'a> Btf<'a> {
    /// `None` if it is damaged, or has a kind of type whose size is not known here.
    pub fn parse(file: &'a [u8]) -> Option<Self> {
        let header = file.as_chunks().0.first_chunk::<6>()?.map(number);
        let [
            magic,
            header_len,
            types_at,
            types_len,
            strings_at,
            strings_len,
        ] = header;
        let body = file
            .get(header_len as usize..)
            .filter(|_| magic & 0xffff == MAGIC)?;
        let section = |at: u32, len: u32| body.get(at as usize..)?.get(..len as usize);
        let words = section(types_at, types_len)?.as_chunks().0;
        let (mut starts, mut at) = (Vec::new(), 0);
        while let Some(&info) = words.get(at + 1) {
            let (kind, items) = kind_and_items(info);
            let (fixed, each) = EXTRA_WORDS.get(kind as usize)?;
            starts.push(at as u32);
            at += 3 + fixed + each * items;
        }
        let strings = section(strings_at, strings_len)?;
        Some(Self {
            words,
            starts,
            strings,
        })
    }

    /// In bytes.
    pub fn offset_of(&self, name: &str, member: &str) -> Option<u32> {
        let is_it = |&&start: &&u32| {
            let [own_name, info] = [0, 1].map(|i| self.words[start as usize + i]);
            kind_and_items(info).0 == STRUCT && self.is_named(own_name, name)
        };
        let bits = self.find(*self.starts.iter().find(is_it)?, member, 4)?;
        bits.is_multiple_of(8).then_some(bits / 8)
    }

    /// In bits. It looks inside members that have no name, up to `depth` deep.
    fn find(&self, start: u32, member: &str, depth: u32) -> Option<u32> {
        let (&[_, info, _], rest) = self.words.get(start as usize..)?.split_first_chunk()?;
        let (STRUCT | UNION, items) = kind_and_items(info) else {
            return None;
        };
        let mut members = rest.as_chunks().0.get(..items)?.iter();
        members.find_map(|&[name, id, offset]| {
            // Above these bits is the width of a bit field.
            let offset = number(offset) & 0xff_ffff;
            if number(name) != 0 {
                return self.is_named(name, member).then_some(offset);
            }
            let inner = *self.starts.get((number(id) as usize).checked_sub(1)?)?;
            Some(offset + self.find(inner, member, depth.checked_sub(1)?)?)
        })
    }

    fn is_named(&self, name: Word, wanted: &str) -> bool {
        let text = self
            .strings
            .get(number(name) as usize..)
            .unwrap_or_default();
        text.strip_prefix(wanted.as_bytes())
            .is_some_and(|rest| rest.first() == Some(&0))
    }
}

#[cfg(test)]
mod tests {
    use super::Btf;
    use btfparse::{Offset, TypeInformation, TypeVariant};
    use testkit::need::Missing;

    struct File(Vec<u8>);

    impl btfparse::Readable for File {
        fn read(&self, offset: u64, buffer: &mut [u8]) -> btfparse::Result<()> {
            buffer.copy_from_slice(&self.0[offset as usize..][..buffer.len()]);
            Ok(())
        }
    }

    #[test]
    fn offsets_equal_btfparses_inside_nameless_members_too() {
        let file = std::fs::read("/sys/kernel/btf/vmlinux");
        let file = File(testkit::need!(
            file.map_err(|_| Missing("needs a kernel with BTF".into()))
        ));
        let (ours, theirs) = (
            Btf::parse(&file.0).unwrap(),
            TypeInformation::new(&file).unwrap(),
        );
        for (name, members) in [
            (
                "task_struct",
                &["__state", "pid", "tgid", "start_time", "self_exec_id"][..],
            ),
            ("pid", &["level", "numbers"]),
            ("mm_struct", &["pgd", "start_code"]),
            ("page", &["flags", "mapping"]),
        ] {
            let is_it = |found: &TypeVariant| matches!(found, TypeVariant::Struct(s) if s.name().as_deref() == Some(name));
            let (&id, _) = theirs.get().iter().find(|(_, found)| is_it(found)).unwrap();
            for member in members {
                let found = ours.offset_of(name, member).map(Offset::ByteOffset);
                assert_eq!(
                    found,
                    Some(theirs.offset_of(id, member).unwrap().1),
                    "{name}.{member}"
                );
            }
        }
        assert_eq!(ours.offset_of("task_struct", "pi"), None);
        assert!(Btf::parse(&file.0[..file.0.len() / 2]).is_none());
    }
}
