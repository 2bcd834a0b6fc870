//! A dump as a goroutine profile, in the format of pprof's `profile.proto`.

use flate2::Compression;
use flate2::write::GzEncoder;
use gmp_model::facts::{Dump, Frame, Group, StackState};
use indexmap::IndexSet;
use prost::Message;
use std::io::{self, Write};
use std::time::{SystemTime, UNIX_EPOCH};

/// Writes the compressed profile of the process that runs `program`. Each sample has the labels
/// `state` and, where they apply, `reason`, `created_by` and `stack`.
pub fn write(dump: &Dump, program: &str, to: impl Write) -> io::Result<()> {
    let mut tables = Tables::default();
    tables.string("");
    let kind = ValueType {
        name: tables.string("goroutine"),
        unit: tables.string("count"),
    };
    let sample = (dump.groups.iter().map(|group| tables.sample(group))).collect();
    let started =
        (SystemTime::now() - (crate::host::clock::now() - dump.started)).duration_since(UNIX_EPOCH);
    let mapping = Mapping {
        id: 1,
        filename: tables.string(program),
        has_functions: true,
        has_filenames: true,
        has_line_numbers: true,
    };
    let location = |(&(function_id, line), id)| Location {
        id,
        mapping_id: mapping.id,
        line: vec![Line { function_id, line }],
    };
    let function = |(&(name, filename), id)| Function { id, name, filename };
    let profile = Profile {
        sample_type: vec![kind],
        sample,
        mapping: vec![mapping],
        location: tables.locations.iter().zip(1..).map(location).collect(),
        function: tables.functions.iter().zip(1..).map(function).collect(),
        string_table: tables.strings.into_iter().collect(),
        time_nanos: started.unwrap_or_default().as_nanos() as u64,
        period_type: Some(kind),
        period: 1,
    };
    let mut compressed = GzEncoder::new(to, Compression::fast());
    compressed.write_all(&profile.encode_to_vec())?;
    compressed.finish()?.flush()
}

/// What the samples refer to. Strings are numbered from 0, and the rest from 1.
#[derive(Default)]
struct Tables {
    strings: IndexSet<String>,
    /// Each name and file.
    functions: IndexSet<(u64, u64)>,
    /// Each function and line.
    locations: IndexSet<(u64, u32)>,
}

impl Tables {
    fn sample(&mut self, group: &Group) -> Sample {
        let mut location_id: Vec<_> = (group.stack.frames.iter())
            .map(|frame| self.location(&frame.function, &frame.file, frame.line))
            .collect();
        if location_id.is_empty() {
            let function = group.stack.origin.function.as_deref().unwrap_or("unknown");
            location_id.push(self.location(function, "", 0));
        }
        let creator = group.stack.origin.created_by.as_ref().map(Frame::name);
        let lacking = Some(group.stack.state).filter(|&state| state != StackState::Complete);
        let labels = [
            ("state", Some(group.status.name())),
            ("reason", group.reason_name.as_deref()),
            ("created_by", creator.as_deref()),
            ("stack", lacking.map(StackState::name)),
        ];
        let label = |(key, text): (&str, Option<&str>)| {
            Some(Label {
                text: self.string(text?),
                key: self.string(key),
            })
        };
        Sample {
            label: labels.into_iter().filter_map(label).collect(),
            location_id,
            value: vec![group.count],
        }
    }

    fn location(&mut self, function: &str, file: &str, line: u32) -> u64 {
        let function = (self.string(function), self.string(file));
        let function = self.functions.insert_full(function).0 as u64 + 1;
        self.locations.insert_full((function, line)).0 as u64 + 1
    }

    fn string(&mut self, text: &str) -> u64 {
        let known = self.strings.get_index_of(text);
        known.unwrap_or_else(|| self.strings.insert_full(text.into()).0) as u64
    }
}

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mapping: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
    #[prost(uint64, tag = "9")]
    time_nanos: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
}

#[derive(Clone, Copy, Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    value: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    label: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

#[derive(Clone, Copy, Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "5")]
    filename: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
    #[prost(bool, tag = "8")]
    has_filenames: bool,
    #[prost(bool, tag = "9")]
    has_line_numbers: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(uint32, tag = "2")]
    line: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    filename: u64,
}
