"""Opening a video file, and listing its packets without decoding them."""

import io
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import NamedTuple, cast

import av
from av.container import InputContainer
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

from datamodules.errors import DataError
from datamodules.faces.signatures import Encoded, first_bytes
from datamodules.limits import check_pixels

# FFmpeg picks a format by content, and playlist formats would open other files and addresses.
CONTAINERS = "avi,mov,matroska,mpegts,mpeg,flv,asf,ogg"
BROADCAST = ("mpegts", "mpeg")  # these may start and end anywhere
UNDECLARED = (*BROADCAST, "ogg", "asf")  # FFmpeg takes their length from what is there
COMPLETE_SHARE = 0.98  # of the declared length; headers of whole files can be a frame or two out
SLACK_SECONDS = 0.1


class Packet(NamedTuple):
    time: int | None
    keyframe: bool
    shown: bool


@contextmanager
def opened_video(source: Encoded) -> Iterator[VideoStream]:
    """Its first picture stream. Whatever goes wrong while it is open becomes a `DataError`."""
    file = str(source.absolute()) if isinstance(source, Path) else io.BytesIO(source)
    options = {"format_whitelist": CONTAINERS}
    # FFmpeg trusts a name such as a.jpg more than the first kilobytes of an MPEG program stream.
    known = "mpeg" if first_bytes(source, 4) == b"\0\0\1\xba" else None
    try:
        container = av.open(file, "r", known, container_options=options, metadata_errors="ignore")
    except Exception as error:
        raise DataError("unreadable: not in a known image format or video format, or truncated") from error
    try:
        with container:
            moving = (
                one for one in container.streams.video if Disposition.attached_pic not in one.disposition
            )
            stream = next(moving, None)
            if stream is None or stream.codec_context is None:
                raise DataError("unreadable video: it holds no picture stream that can be decoded")
            check_pixels(stream.width, stream.height)
            stream.thread_count = 1  # callers spread whole videos over the cores
            yield stream
    except DataError:
        raise
    except Exception as error:  # on a damaged file, PyAV raises Python's errors as well as FFmpeg's
        raise DataError(
            f"unreadable or truncated video: {getattr(error, 'strerror', None) or error}"
        ) from error


def picture_packets(stream: VideoStream, ends: dict[Stream, int] | None = None) -> Iterator[av.Packet]:
    """The stream's whole packets in file order. `ends` receives the time at which each stream ends."""

    def whole_packets() -> Iterator[av.Packet]:
        for packet in cast(InputContainer, stream.container).demux():
            if not packet.size or packet.is_corrupt:
                continue
            if ends is not None:
                end = (packet.dts if stream.frames else packet.pts) or 0
                ends[packet.stream] = max(ends[packet.stream], end + (packet.duration or 1))
            if packet.stream is stream:
                yield packet

    if stream.container.format.name in BROADCAST:
        return dropwhile(lambda packet: not packet.is_keyframe, whole_packets())
    return whole_packets()


def index(source: Encoded) -> list[Packet]:
    """What is known of each of `picture_packets`. Raises if the file ends early."""
    with opened_video(source) as stream:
        is_avi = stream.container.format.name == "avi"
        timed = not (is_avi and stream.codec_context.has_b_frames)  # FFmpeg would make the times up
        ends: dict[Stream, int] = defaultdict(int)
        packets = [
            Packet(packet.pts if timed else None, packet.is_keyframe, not packet.is_discard)
            for packet in picture_packets(stream, ends)
        ]
        if not any(packet.shown for packet in packets):
            raise DataError("unreadable video: it holds no frames")
        if (share := _share_present(stream, packets, ends)) < COMPLETE_SHARE:
            raise DataError(f"truncated video: it ends after {share:.0%} of its declared length")
    return packets


def _share_present(stream: VideoStream, packets: list[Packet], ends: dict[Stream, int]) -> float:
    """Of the length that the header declares; 1 if it declares none, as in a browser's recording."""
    container, name = cast(InputContainer, stream.container), stream.container.format.name
    if name == "avi":  # it counts ticks, empty ones included
        return ends[stream] / stream.frames if stream.frames else 1
    if stream.frames:  # an edit list can leave out packets, but then the duration is shorter too
        return max(len(packets) / stream.frames, ends[stream] / (stream.duration or math.inf))
    # Matroska and FLV give their streams no duration, so one that is there is FFmpeg's guess from a bit rate.
    guessed = name in UNDECLARED or (name in ("matroska,webm", "flv") and stream.duration)
    if guessed or not container.duration:
        return 1
    # The duration is the longest stream's. The last frame may be shown for as long as any other.
    times = sorted(packet.time or 0 for packet in packets)
    longest_shown = max((after - before for before, after in pairwise(times)), default=0)
    seconds = max(end * (each.time_base or 0) for each, end in ends.items())
    slack = max(SLACK_SECONDS, float(longest_shown * (stream.time_base or 0)))
    return (seconds + slack) * av.time_base / container.duration
