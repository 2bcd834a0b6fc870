//! Names that come from other processes.

/// `bytes` as text that is safe in a label, a log line or a terminal: what is not UTF-8, a control
/// character, a break between lines or a change of writing direction becomes U+FFFD.
pub fn printable(bytes: &[u8]) -> String {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}' | '\u{2029}')
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    String::from_utf8_lossy(bytes).replace(is_unsafe, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn a_name_cannot_drive_a_terminal() {
        assert_eq!(printable("a b\"é".as_bytes()), "a b\"é");
        assert_eq!(printable(b"\x1b[2J\n\xff\xc2\x9b"), "�[2J���");
        for unseen in ['\u{61c}', '\u{200f}', '\u{2028}', '\u{202e}', '\u{2067}'] {
            assert_eq!(printable(format!("x{unseen}y").as_bytes()), "x�y");
        }
    }
}
