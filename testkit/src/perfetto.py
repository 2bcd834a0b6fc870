"""Prints a Perfetto trace as JSON, read with Perfetto's own definitions of the format.

It pairs events as Perfetto does: sorted by time, each end closes the last slice begun on its track.
It fails on anything that is undefined, unpaired or of the wrong kind for its track.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

data = Path(sys.argv[1]).read_bytes()
trace = Trace.FromString(data)
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert trace.ByteSize() == size, "some field is not in the format"
assert trace.packet[0].sequence_flags == trace.packet[0].SEQ_INCREMENTAL_STATE_CLEARED

tracks, tables, events = {}, defaultdict(dict), []
for packet in trace.packet:
    assert packet.trusted_packet_sequence_id
    if packet.HasField("track_descriptor"):
        track = packet.track_descriptor
        assert not track.parent_uuid or track.parent_uuid in tracks
        tracks[track.uuid] = track
    for table, entries in packet.interned_data.ListFields():
        for entry in entries:
            text = entry.str.decode() if hasattr(entry, "str") else entry.name
            assert tables[table.name].setdefault(entry.iid, text) == text
    if packet.HasField("track_event"):
        event = packet.track_event
        assert packet.HasField("timestamp")
        assert tracks[event.track_uuid].HasField("counter") == (event.type == TrackEvent.TYPE_COUNTER)
        events.append((packet.timestamp, event))
assert all(track.name for track in tracks.values())


def value(argument):
    if argument.HasField("uint_value"):
        return argument.uint_value
    return tables["debug_annotation_string_values"][argument.string_value_iid]


slices, counters, stacks = [], defaultdict(list), defaultdict(list)
for time, event in sorted(events, key=lambda pair: pair[0]):
    track, stack = tracks[event.track_uuid].name, stacks[event.track_uuid]
    if event.type == TrackEvent.TYPE_COUNTER:
        counters[track].append((time, event.counter_value))
    elif event.type == TrackEvent.TYPE_SLICE_END:
        stack.pop()["end"] = time
    else:
        names = tables["debug_annotation_names"]
        slices.append({
            "track": track,
            "category": tables["event_categories"][event.category_iids[0]],
            "name": tables["event_names"][event.name_iid],
            "start": time,
            "end": time,
            "depth": len(stack),
            "is_instant": event.type == TrackEvent.TYPE_INSTANT,
            "args": {names[a.name_iid]: value(a) for a in event.debug_annotations},
        })
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            stack.append(slices[-1])
assert not any(stacks.values()), "some slice never ends"

print(json.dumps({"tracks": [t.name for t in tracks.values()], "slices": slices, "counters": counters}))
