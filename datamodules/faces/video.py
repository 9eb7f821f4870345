"""Decoding video with PyAV, upright and no further than needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import cv2
from av.container import InputContainer
from av.video.stream import VideoStream

from datamodules.errors import DataError
from datamodules.faces.media import Frame, evenly_spaced
from datamodules.limits import check_pixels

# FFmpeg picks a format by content, and playlist formats would open other files and addresses.
CONTAINERS = "avi,mov,mp4,matroska,webm"
ROTATIONS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
COMPLETE_SHARE = 0.98  # of the declared length; headers of whole files can be a frame or two out


class _Packet(NamedTuple):
    time: int | None
    keyframe: bool
    shown: bool


def sample_frames(path: Path, count: int, untagged_rotation: int = 0) -> list[Frame]:
    """Up to `count` evenly spaced frames. Only they and the frames that they depend on are decoded."""
    packets = _index(path)
    shown = [place for place, packet in enumerate(packets) if packet.shown]
    numbers = evenly_spaced(len(shown), count)
    if all(packet.time is not None for packet in packets):
        shown.sort(key=lambda place: packets[place].time or 0)
        found = _decode_packets(path, packets, {shown[number]: number for number in numbers})
        if len(found) == len(numbers):
            return [Frame(number, _upright(found[number], untagged_rotation)) for number in numbers]
    # AVI gives no display times for reordered frames, so these have to be counted.
    frames = []
    with _opened(path) as (container, stream):
        for number, frame in zip(range(numbers[-1] + 1), container.decode(stream), strict=False):
            if number in numbers:
                frames.append(Frame(number, _upright(frame, untagged_rotation)))
    if len(frames) < len(numbers):
        raise DataError("damaged video: some of its frames do not decode")
    return frames


def every_frame(path: Path) -> Iterator[Frame]:
    """All frames in order, one in memory at a time."""
    _index(path)
    with _opened(path) as (container, stream):
        for number, frame in enumerate(container.decode(stream)):
            yield Frame(number, _upright(frame, 0))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        options = {"format_whitelist": CONTAINERS}
        with av.open(str(path.absolute()), container_options=options, metadata_errors="ignore") as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise DataError("unreadable video: it holds no picture stream that can be decoded")
            stream = container.streams.video[0]
            check_pixels(stream.width, stream.height)
            stream.thread_count = 1  # callers spread whole videos over the cores
            yield container, stream
    except av.FFmpegError as error:
        raise DataError(f"unreadable or truncated video: {error.strerror}") from error


def _index(path: Path) -> list[_Packet]:
    """Every packet in file order, read without decoding. Raises if the file ends early."""
    with _opened(path) as (container, stream):
        packets, end = [], 0
        for packet in container.demux(stream):
            if packet.size and not packet.is_corrupt:
                packets.append(_Packet(packet.pts, packet.is_keyframe, not packet.is_discard))
                end = max(end, (packet.dts or 0) + (packet.duration or 1))
        if not any(packet.shown for packet in packets):
            raise DataError("unreadable video: it holds no frames")
        # AVI counts ticks, empty ones included. An edit list can hide an MP4's frames, but not shorten it.
        if container.format.name == "avi":
            complete = end >= COMPLETE_SHARE * stream.frames
        else:
            reaches_end = stream.duration is not None and end >= COMPLETE_SHARE * stream.duration
            complete = reaches_end or len(packets) >= COMPLETE_SHARE * stream.frames
        if not complete:
            raise DataError(f"truncated video: it ends after {len(packets)} of {stream.frames} frames")
    return packets


def _decode_packets(path: Path, packets: list[_Packet], wanted: dict[int, int]) -> dict[int, av.VideoFrame]:
    """Decode from each wanted packet's keyframe up to it. `wanted` maps a packet's place to its frame number."""
    needed: set[int] = set()
    for place in wanted:
        start, time = place, packets[place].time or 0
        # In an open group of pictures, a frame shown before its keyframe also depends on the group before.
        while start and not (packets[start].keyframe and (packets[start].time or 0) <= time):
            start -= 1
        needed.update(range(start, place + 1))
    number_at = {packets[place].time: number for place, number in wanted.items()}
    found = {}
    with _opened(path) as (container, stream):
        decoder = stream.codec_context
        usable = (packet for packet in container.demux(stream) if packet.size and not packet.is_corrupt)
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
    image = frame.to_ndarray(format="rgb24")
    rotation = (frame.rotation or untagged_rotation) % 360  # PyAV reports the tag and never applies it
    return cv2.rotate(image, ROTATIONS[rotation]) if rotation in ROTATIONS else image
