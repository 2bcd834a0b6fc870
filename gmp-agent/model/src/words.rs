//! Figures as a person would say them.

/// A number to about three digits: `0.25`, `7.5`, `12,345`.
pub fn number(value: f64) -> String {
    let text = match value {
        ..1.0 => format!("{value:.2}"),
        ..10.0 => format!("{value:.1}"),
        _ => {
            let digits = format!("{value:.0}");
            let groups = digits
                .as_bytes()
                .rchunks(3)
                .rev()
                .map(String::from_utf8_lossy);
            return Vec::from_iter(groups).join(",");
        }
    };
    text.trim_end_matches('0').trim_end_matches('.').into()
}

/// A share of the whole: `63%`.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// Seconds, in the unit that suits them.
pub fn time(seconds: f64) -> String {
    // What rounds to a thousand belongs to the next unit.
    match seconds {
        ..0.9995e-3 => format!("{} µs", number(seconds * 1e6)),
        ..0.9995 => format!("{} ms", number(seconds * 1e3)),
        _ => format!("{} s", number(seconds)),
    }
}

/// A [`number`] of things: `1 P`, `2.5 cores`.
pub fn count(value: f64, noun: &str) -> String {
    counted(number(value), noun)
}

/// The same, with the number just as it is given.
pub fn counted(number: impl ToString, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// The sentences that there are, each on a line.
pub fn sentences(all: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(all.into_iter().flatten()).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_has_no_more_digits_than_it_needs() {
        let numbers = [0.0, 0.254, 2.0, 7.46, 9.99, 100.0, 1_234_567.8].map(number);
        assert_eq!(numbers, ["0", "0.25", "2", "7.5", "10", "100", "1,234,568"]);
        assert_eq!([13e-6, 0.0211, 2.1].map(time), ["13 µs", "21 ms", "2.1 s"]);
    }

    #[test]
    fn a_time_that_rounds_to_a_thousand_takes_the_next_unit() {
        let times = [999.4e-6, 999.6e-6, 0.9994, 0.9996].map(time);
        assert_eq!(times, ["999 µs", "1 ms", "999 ms", "1 s"]);
    }
}
