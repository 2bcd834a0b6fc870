//! The log: one line to an event on standard error, with its priority where the journal reads it.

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
        line.write_str(if self.to_journal { priority } else { word })?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
