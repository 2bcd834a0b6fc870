//! The log: events on standard error, with their priority where the journal reads it.

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// Starts logging the events at `level` and above.
pub fn init(level: Level) {
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .event_format(Line {
            to_journal: is_journal(),
        })
        .init();
}

/// systemd names the stream that it made by its device and inode, since children inherit the name.
fn is_journal() -> bool {
    let stream = rustix::fs::fstat(std::io::stderr()).map(|s| format!("{}:{}", s.st_dev, s.st_ino));
    stream.is_ok_and(|ours| std::env::var("JOURNAL_STREAM") == Ok(ours))
}

struct Line {
    to_journal: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Line
{
    fn format_event(
        &self,
        context: &FmtContext<S, N>,
        mut line: Writer,
        event: &Event,
    ) -> std::fmt::Result {
        let (priority, word) = match *event.metadata().level() {
            Level::ERROR => ("<3>", "error: "),
            Level::WARN => ("<4>", "warning: "),
            Level::INFO => ("<6>", ""),
            _ => ("<7>", "debug: "),
        };
        let mut text = String::new();
        context.format_fields(Writer::new(&mut text), event)?;
        match self.to_journal {
            // The journal makes an entry of each line, and a config file's error has several.
            true => (text.lines()).try_for_each(|part| writeln!(line, "{priority}{part}")),
            false => writeln!(line, "{word}{text}"),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_line_of_an_event_has_its_priority_in_the_journal() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let journal = tracing_subscriber::fmt()
            .with_writer(log.reopen().unwrap())
            .event_format(super::Line { to_journal: true });
        tracing::subscriber::with_default(journal.finish(), || tracing::error!("where\nwhy"));
        assert_eq!(std::fs::read_to_string(log).unwrap(), "<3>where\n<3>why\n");
    }
}
