//! The figures of the history, each in the words of its unit.

use gmp_model::facts::Scale;
use gmp_model::history::{Second, Unit};
use gmp_model::words::{number, time};

/// `value` to about three digits, with its unit.
pub fn amount(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Count | Unit::Mean => number(value),
        Unit::Share => format!("{}%", number(value * 100.0)),
        Unit::Seconds if value == 0.0 => "none".into(),
        Unit::Seconds if is_off_the_scale(value) => format!("≥{}", time(value)),
        Unit::Seconds => time(value),
    }
}

/// A quantile stops at the last bound of its histogram, and the history rounds it.
fn is_off_the_scale(seconds: f64) -> bool {
    Scale::Time.bounds().all(|bound| seconds > bound - 1e-3)
}

/// A length of time, such as `3 min 20 s`.
pub fn duration(seconds: Second) -> String {
    match (seconds / 60, seconds % 60) {
        (0, seconds) => format!("{seconds} s"),
        (minutes, 0) => format!("{minutes} min"),
        (minutes, seconds) => format!("{minutes} min {seconds} s"),
    }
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
            (4.2949, Unit::Seconds, "≥4.3 s"),
            (2.14, Unit::Seconds, "2.1 s"),
        ];
        for (value, unit, text) in amounts {
            assert_eq!(amount(value, unit), text);
        }
    }
}
