//! Encodes tracks, slices and counters as Perfetto's packets, with each string written once.

use super::proto::{self, DebugAnnotation, EventType, TracePacket, TrackDescriptor, TrackEvent};
use foldhash::HashMap;
use std::io::{self, Write};

/// A track's id in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TrackId(u64);

impl TrackId {
    pub const MAX: Self = Self(u64::MAX);
}

/// The name of a slice, as the file numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name(u32);

/// The value of a slice's argument.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(u64),
    Text(&'a str),
}

/// What a slice or an instant says.
pub struct Label<'a> {
    pub category: &'static str,
    pub name: Name,
    /// Those without a value are left out.
    pub arguments: &'a [(&'static str, Option<Value<'a>>)],
}

#[derive(Clone, Copy)]
enum Table {
    Categories,
    Names,
    ArgumentNames,
    ArgumentValues,
}

/// The group that holds every track.
const ROOT: TrackId = TrackId(1);

/// A file under way. The packets gather in memory until [`Self::flush`].
pub struct Writer {
    /// The time that the file calls 0.
    origin: u64,
    pending: Vec<u8>,
    flushed: u64,
    last_track: TrackId,
    tables: [HashMap<Box<str>, u64>; 4],
    /// Kept for its allocation.
    annotations: Vec<DebugAnnotation>,
}

impl Writer {
    /// Starts a file with one group of tracks.
    pub fn new(title: String, origin: u64) -> Self {
        let mut writer = Self {
            origin,
            pending: Vec::new(),
            flushed: 0,
            last_track: ROOT,
            tables: Default::default(),
            annotations: Vec::new(),
        };
        writer.write(&mut TracePacket {
            sequence_flags: proto::STATE_CLEARED,
            ..TracePacket::default()
        });
        writer.describe(TrackDescriptor {
            uuid: ROOT.0,
            name: Some(title),
            child_ordering: proto::EXPLICIT_ORDER,
            ..TrackDescriptor::default()
        });
        writer
    }

    /// The size of the file so far.
    pub fn bytes(&self) -> u64 {
        self.flushed + self.pending.len() as u64
    }

    /// Writes what has gathered, if that is at least `worthwhile` bytes.
    pub fn flush(&mut self, to: &mut impl Write, worthwhile: usize) -> io::Result<()> {
        if self.pending.len() >= worthwhile {
            to.write_all(&self.pending)?;
            self.flushed = self.bytes();
            self.pending.clear();
        }
        Ok(())
    }

    /// A track for slices. Lower ranks are shown first, and tracks of one name are shown as one.
    pub fn track(&mut self, name: Option<String>, rank: u32) -> TrackId {
        self.last_track.0 += 1;
        self.describe(child(self.last_track, name, rank));
        self.last_track
    }

    /// Names a track that was made without a name.
    pub fn name_track(&mut self, track: TrackId, name: String, rank: u32) {
        self.describe(child(track, Some(name), rank));
    }

    /// A track for a number, drawn to the same scale as the others that give this `scale`.
    pub fn counter_track(&mut self, name: String, rank: u32, scale: &str) -> TrackId {
        self.last_track.0 += 1;
        let y_axis_share_key = scale.into();
        self.describe(TrackDescriptor {
            counter: Some(proto::CounterDescriptor { y_axis_share_key }),
            ..child(self.last_track, Some(name), rank)
        });
        self.last_track
    }

    pub fn name(&mut self, text: &str) -> Name {
        Name(self.intern(Table::Names, text) as u32)
    }

    /// A reader sorts by time, so a slice can be written whole once it is over.
    pub fn slice(&mut self, track: TrackId, [from, to]: [u64; 2], label: &Label) {
        self.labelled(track, from, EventType::SliceBegin, label);
        self.event(to, event(track, EventType::SliceEnd));
    }

    pub fn instant(&mut self, track: TrackId, time: u64, label: &Label) {
        self.labelled(track, time, EventType::Instant, label);
    }

    pub fn count(&mut self, track: TrackId, time: u64, value: u32) {
        let mut event = event(track, EventType::Counter);
        event.counter_value = Some(value.into());
        self.event(time, event);
    }

    fn labelled(&mut self, track: TrackId, time: u64, kind: EventType, label: &Label) {
        let mut event = event(track, kind);
        event.category_iids = self.intern(Table::Categories, label.category);
        event.name_iid = label.name.0.into();
        event.debug_annotations = std::mem::take(&mut self.annotations);
        event.debug_annotations.clear();
        for &(name, value) in label.arguments {
            let (uint_value, string_value_iid) = match value {
                Some(Value::Number(number)) => (Some(number), 0),
                Some(Value::Text(text)) => (None, self.intern(Table::ArgumentValues, text)),
                None => continue,
            };
            event.debug_annotations.push(DebugAnnotation {
                name_iid: self.intern(Table::ArgumentNames, name),
                uint_value,
                string_value_iid,
            });
        }
        self.annotations = self.event(time, event).debug_annotations;
    }

    /// Gives the event back.
    fn event(&mut self, time: u64, event: TrackEvent) -> TrackEvent {
        let mut packet = TracePacket {
            timestamp: Some(time.saturating_sub(self.origin)),
            track_event: Some(event),
            sequence_flags: proto::NEEDS_STATE,
            ..TracePacket::default()
        };
        self.write(&mut packet);
        packet.track_event.unwrap_or_default()
    }

    fn intern(&mut self, table: Table, text: &str) -> u64 {
        let known = &mut self.tables[table as usize];
        if let Some(&iid) = known.get(text) {
            return iid;
        }
        let iid = known.len() as u64 + 1;
        known.insert(text.into(), iid);
        let mut data = proto::InternedData::default();
        let text = text.into();
        *match table {
            Table::Categories => &mut data.event_categories,
            Table::Names => &mut data.event_names,
            Table::ArgumentNames => &mut data.debug_annotation_names,
            Table::ArgumentValues => &mut data.debug_annotation_string_values,
        } = Some(proto::InternedString { iid, text });
        self.write(&mut TracePacket {
            interned_data: Some(data.into()),
            sequence_flags: proto::NEEDS_STATE,
            ..TracePacket::default()
        });
        iid
    }

    fn describe(&mut self, track: TrackDescriptor) {
        self.write(&mut TracePacket {
            track_descriptor: Some(track.into()),
            ..TracePacket::default()
        });
    }

    fn write(&mut self, packet: &mut TracePacket) {
        packet.trusted_packet_sequence_id = 1;
        prost::encoding::message::encode(proto::TRACE_PACKET, packet, &mut self.pending);
    }
}

fn child(track: TrackId, name: Option<String>, rank: u32) -> TrackDescriptor {
    TrackDescriptor {
        uuid: track.0,
        name,
        parent_uuid: ROOT.0,
        sibling_order_rank: rank,
        ..TrackDescriptor::default()
    }
}

fn event(track: TrackId, kind: EventType) -> TrackEvent {
    TrackEvent {
        r#type: kind as u32,
        track_uuid: track.0,
        ..TrackEvent::default()
    }
}
