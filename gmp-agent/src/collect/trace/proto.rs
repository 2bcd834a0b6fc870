//! The messages of Perfetto's `perfetto_trace.proto` that a timeline needs, with their field numbers.

use prost::Message;

/// A file is a `Trace`, whose one repeated field holds the packets.
pub const TRACE_PACKET: u32 = 1;

/// In [`TracePacket::sequence_flags`]: the tables of strings start empty here.
pub const STATE_CLEARED: u32 = 1;
/// In [`TracePacket::sequence_flags`]: the packet refers to those tables.
pub const NEEDS_STATE: u32 = 2;

/// In [`TrackDescriptor::child_ordering`]: by rank.
pub const EXPLICIT_ORDER: u32 = 3;

#[derive(Message)]
pub struct TracePacket {
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = "11")]
    pub track_event: Option<TrackEvent>,
    #[prost(message, optional, boxed, tag = "12")]
    pub interned_data: Option<Box<InternedData>>,
    #[prost(uint32, tag = "13")]
    pub sequence_flags: u32,
    #[prost(message, optional, boxed, tag = "60")]
    pub track_descriptor: Option<Box<TrackDescriptor>>,
}

#[derive(Message)]
pub struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(string, optional, tag = "2")]
    pub name: Option<String>,
    #[prost(uint64, tag = "5")]
    pub parent_uuid: u64,
    #[prost(message, optional, tag = "8")]
    pub counter: Option<CounterDescriptor>,
    #[prost(uint32, tag = "11")]
    pub child_ordering: u32,
    #[prost(uint32, tag = "12")]
    pub sibling_order_rank: u32,
}

#[derive(Message)]
pub struct CounterDescriptor {
    /// Counters with the same key are drawn to one scale.
    #[prost(string, tag = "7")]
    pub y_axis_share_key: String,
}

#[derive(Clone, Copy)]
pub enum EventType {
    SliceBegin = 1,
    SliceEnd = 2,
    Instant = 3,
    Counter = 4,
}

#[derive(Message)]
pub struct TrackEvent {
    /// Repeated in the format. An event here has at most one.
    #[prost(uint64, tag = "3")]
    pub category_iids: u64,
    #[prost(message, repeated, tag = "4")]
    pub debug_annotations: Vec<DebugAnnotation>,
    /// An [`EventType`].
    #[prost(uint32, tag = "9")]
    pub r#type: u32,
    #[prost(uint64, tag = "10")]
    pub name_iid: u64,
    #[prost(uint64, tag = "11")]
    pub track_uuid: u64,
    #[prost(int64, optional, tag = "30")]
    pub counter_value: Option<i64>,
}

#[derive(Message)]
pub struct DebugAnnotation {
    #[prost(uint64, tag = "1")]
    pub name_iid: u64,
    #[prost(uint64, optional, tag = "3")]
    pub uint_value: Option<u64>,
    #[prost(uint64, tag = "17")]
    pub string_value_iid: u64,
}

#[derive(Message)]
pub struct InternedData {
    #[prost(message, optional, tag = "1")]
    pub event_categories: Option<InternedString>,
    #[prost(message, optional, tag = "2")]
    pub event_names: Option<InternedString>,
    #[prost(message, optional, tag = "3")]
    pub debug_annotation_names: Option<InternedString>,
    #[prost(message, optional, tag = "29")]
    pub debug_annotation_string_values: Option<InternedString>,
}

/// An entry of any of the four tables, whose messages differ only in name.
#[derive(Message)]
pub struct InternedString {
    #[prost(uint64, tag = "1")]
    pub iid: u64,
    #[prost(string, tag = "2")]
    pub text: String,
}
