//! Figures as people read them.

use crate::history::{Second, Unit};

/// `value` to about three digits, with its unit.
pub fn amount(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Count | Unit::Mean => number(value),
        Unit::Share => format!("{}%", number(value * 100.0)),
        Unit::Seconds if value == 0.0 => "0".into(),
        Unit::Seconds if value < 0.9995e-3 => format!("{} µs", number(value * 1e6)),
        Unit::Seconds if value < 0.9995 => format!("{} ms", number(value * 1e3)),
        Unit::Seconds => format!("{} s", number(value)),
    }
}

/// A length of time, such as `3 min 20 s`.
pub fn span(seconds: Second) -> String {
    match (seconds / 60, seconds % 60) {
        (0, seconds) => format!("{seconds} s"),
        (minutes, 0) => format!("{minutes} min"),
        (minutes, seconds) => format!("{minutes} min {seconds} s"),
    }
}

fn number(value: f64) -> String {
    if value < 10.0 {
        let steps = if value < 1.0 { 100.0 } else { 10.0 };
        return ((value * steps).round() / steps).to_string();
    }
    let mut digits = format!("{value:.0}");
    for place in (1..=digits.len().saturating_sub(3)).rev().step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_short_and_has_its_unit() {
        let amounts = [
            (0.0, Unit::Count, "0"),
            (605.0, Unit::Count, "605"),
            (1_234_567.0, Unit::Count, "1,234,567"),
            (0.046, Unit::Mean, "0.05"),
            (9.96, Unit::Mean, "10"),
            (0.63, Unit::Share, "63%"),
            (164e-6, Unit::Seconds, "164 µs"),
            (0.9999e-3, Unit::Seconds, "1 ms"),
            (2.14, Unit::Seconds, "2.1 s"),
        ];
        for (value, unit, text) in amounts {
            assert_eq!(amount(value, unit), text);
        }
    }
}
