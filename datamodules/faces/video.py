"""Decoding video with PyAV, upright and no further than needed."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import cv2
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from datamodules.errors import DataError
from datamodules.faces.frames import Frame, evenly_spaced
from datamodules.faces.signatures import Encoded
from datamodules.limits import check_pixels

# FFmpeg picks a format by content, and playlist formats would open other files and addresses.
CONTAINERS = "avi,mov,matroska,mpegts,mpeg,flv,asf,ogg"
ROTATIONS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
COMPLETE_SHARE = 0.98  # of the declared length; headers of whole files can be a frame or two out
REORDERING_SECONDS = 0.2  # how far decoding times can lag display times


class _Packet(NamedTuple):
    time: int | None
    keyframe: bool
    shown: bool


def sample_frames(source: Encoded, count: int, untagged_rotation: int = 0) -> list[Frame]:
    """Up to `count` evenly spaced frames. Only they and the frames that they depend on are decoded."""
    packets = _index(source)
    shown = [place for place, packet in enumerate(packets) if packet.shown]
    numbers = evenly_spaced(len(shown), count)
    if all(packet.time is not None for packet in packets):
        shown.sort(key=lambda place: packets[place].time or 0)
        found = _decode_packets(source, packets, {shown[number]: number for number in numbers})
        if len(found) == len(numbers):
            return [Frame(number, _upright(found[number], untagged_rotation)) for number in numbers]
    # AVI gives no display times for reordered frames, so these have to be counted.
    frames = []
    with _opened(source) as (container, stream):
        for number, frame in zip(range(numbers[-1] + 1), container.decode(stream), strict=False):
            if number in numbers:
                frames.append(Frame(number, _upright(frame, untagged_rotation)))
    if len(frames) < len(numbers):
        raise DataError("damaged video: some of its frames do not decode")
    return frames


def every_frame(source: Encoded) -> Iterator[Frame]:
    """All frames in order, one in memory at a time."""
    _index(source)
    with _opened(source) as (container, stream):
        for number, frame in enumerate(container.decode(stream)):
            yield Frame(number, _upright(frame, 0))


@contextmanager
def _opened(source: Encoded) -> Iterator[tuple[InputContainer, VideoStream]]:
    file = str(source.absolute()) if isinstance(source, Path) else io.BytesIO(source)
    try:
        container = av.open(
            file, "r", container_options={"format_whitelist": CONTAINERS}, metadata_errors="ignore"
        )
    except av.FFmpegError as error:
        raise DataError("unreadable: not in a known image format or video format, or truncated") from error
    try:
        with container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise DataError("unreadable video: it holds no picture stream that can be decoded")
            stream = container.streams.video[0]
            check_pixels(stream.width, stream.height)
            stream.thread_count = 1  # callers spread whole videos over the cores
            yield container, stream
    except av.FFmpegError as error:
        raise DataError(f"unreadable or truncated video: {error.strerror}") from error


def _index(source: Encoded) -> list[_Packet]:
    """Every picture packet in file order, read without decoding. Raises if the file ends early."""
    with _opened(source) as (container, stream):
        is_avi = container.format.name == "avi"
        timed = not (is_avi and stream.codec_context.has_b_frames)  # FFmpeg would make the times up
        packets, ends = [], dict.fromkeys(container.streams, 0)
        for packet in filter(_is_whole, container.demux()):
            ends[packet.stream] = max(ends[packet.stream], (packet.dts or 0) + (packet.duration or 1))
            if packet.stream is stream:
                packets.append(
                    _Packet(packet.pts if timed else None, packet.is_keyframe, not packet.is_discard)
                )
        if not any(packet.shown for packet in packets):
            raise DataError("unreadable video: it holds no frames")
        if is_avi:  # it counts ticks, empty ones included
            share = ends[stream] / stream.frames if stream.frames else 1
        elif stream.frames:  # an edit list can leave out packets, but then the duration is shorter too
            share = max(len(packets) / stream.frames, ends[stream] / (stream.duration or math.inf))
        else:  # Matroska declares only a duration, of its longest stream
            seconds = max(end * (each.time_base or 0) for each, end in ends.items()) + REORDERING_SECONDS
            share = seconds * av.time_base / container.duration if container.duration else 1
        if share < COMPLETE_SHARE:
            raise DataError(f"truncated video: it ends after {float(share):.0%} of its declared length")
    return packets


def _is_whole(packet: av.Packet) -> bool:
    return packet.size > 0 and not packet.is_corrupt


def _decode_packets(
    source: Encoded, packets: list[_Packet], wanted: dict[int, int]
) -> dict[int, av.VideoFrame]:
    """Decode from each wanted packet's keyframe up to it. `wanted` maps its place to its frame number."""
    needed: set[int] = set()
    for place in wanted:
        start, time = place, packets[place].time or 0
        # In an open group of pictures, a frame shown before its keyframe also depends on the group before.
        while start and not (packets[start].keyframe and (packets[start].time or 0) <= time):
            start -= 1
        needed.update(range(start, place + 1))
    number_at = {packets[place].time: number for place, number in wanted.items()}
    found = {}
    with _opened(source) as (container, stream):
        decoder = stream.codec_context
        usable = filter(_is_whole, container.demux(stream))
        for place, packet in zip(range(max(needed) + 1), usable, strict=False):
            if place not in needed:
                continue
            decoder.skip_frame = "DEFAULT" if place in wanted else "NONREF"
            frames = decoder.decode(packet)
            if place + 1 not in needed:
                frames += decoder.decode(None)
                decoder.flush_buffers()
            found.update({number_at[frame.pts]: frame for frame in frames if frame.pts in number_at})
    return found


def _upright(frame: av.VideoFrame, untagged_rotation: int) -> "cv2.typing.MatLike":
    # Not `frame.to_ndarray("rgb24")`: its shared converter keeps threads, and a forked worker waits on them.
    image = VideoReformatter().reformat(frame, format="rgb24", threads=1).to_ndarray()
    rotation = (frame.rotation or untagged_rotation) % 360  # PyAV reports the tag and never applies it
    return cv2.rotate(image, ROTATIONS[rotation]) if rotation in ROTATIONS else image
