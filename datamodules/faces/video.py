"""Decoding video with PyAV, as a player shows it and no further than needed."""

from collections.abc import Iterator

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

from datamodules.errors import DataError
from datamodules.faces.colour_spaces import CodePoints, from_code_points, from_profile
from datamodules.faces.containers import BROADCAST, Packet, index, opened_video, picture_packets
from datamodules.faces.frames import Frame, evenly_spaced
from datamodules.faces.orientation import AS_STORED, QUARTER_TURNS, of_display_matrix
from datamodules.faces.signatures import Encoded
from datamodules.limits import check_pixels

MOST_STRETCH = 4  # a pixel shape beyond it is a damaged header's


def sample_frames(source: Encoded, count: int, untagged_rotation: int = 0) -> list[Frame]:
    """Up to `count` evenly spaced frames. Only they and the frames that they depend on are decoded."""
    packets = index(source)
    shown = [place for place, packet in enumerate(packets) if packet.shown]
    numbers = evenly_spaced(len(shown), count)
    if all(packet.time is not None for packet in packets):
        shown.sort(key=lambda place: packets[place].time or 0)
        with opened_video(source) as stream:
            found = _decode_packets(stream, packets, {shown[number]: number for number in numbers})
            if len(found) == len(numbers):
                return [Frame(n, _as_shown(found[n], stream, untagged_rotation)) for n in numbers]
    # AVI gives no display times for reordered frames, so these have to be counted.
    with opened_video(source) as stream:
        if stream.container.format.name in BROADCAST:  # a packet may hold half a frame, or one that is lost
            numbers = evenly_spaced(sum(1 for _ in _decoded(stream)), count)
    with opened_video(source) as stream:
        counted = zip(range(max(numbers, default=0) + 1), _decoded(stream), strict=False)
        frames = [
            Frame(n, _as_shown(frame, stream, untagged_rotation)) for n, frame in counted if n in numbers
        ]
    if not frames or len(frames) < len(numbers):
        raise DataError("damaged video: some of its frames do not decode")
    return frames


def every_frame(source: Encoded) -> Iterator[Frame]:
    """All frames in order, one in memory at a time."""
    index(source)
    with opened_video(source) as stream:
        for number, frame in enumerate(_decoded(stream)):
            yield Frame(number, _as_shown(frame, stream, 0))


def _decoded(stream: VideoStream) -> Iterator[av.VideoFrame]:
    for packet in picture_packets(stream):
        yield from stream.decode(packet)
    yield from stream.decode(None)


def _decode_packets(
    stream: VideoStream, packets: list[Packet], wanted: dict[int, int]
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
    decoder = stream.codec_context
    for place, packet in zip(range(max(needed) + 1), picture_packets(stream), strict=False):
        if place not in needed:
            continue
        decoder.skip_frame = "DEFAULT" if place in wanted else "NONREF"
        frames = decoder.decode(packet)
        if place + 1 not in needed:
            frames += decoder.decode(None)
            decoder.flush_buffers()
        found.update({number_at[frame.pts]: frame for frame in frames if frame.pts in number_at})
    return found


def _as_shown(frame: av.VideoFrame, stream: VideoStream, untagged_rotation: int) -> np.ndarray:
    """PyAV reports the pixels' shape and the display matrix, and applies neither."""
    width, stretch = frame.width, stream.sample_aspect_ratio or 1
    if 1 / MOST_STRETCH <= stretch <= MOST_STRETCH:
        width = max(1, round(width * stretch))
    check_pixels(width, frame.height)
    image = _srgb(frame)
    if width != frame.width:
        interpolation = cv2.INTER_AREA if width < frame.width else cv2.INTER_CUBIC
        image = cv2.resize(image, (width, frame.height), interpolation=interpolation)
    matrix = frame.side_data.get("DISPLAYMATRIX")
    orientation = of_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist()) if matrix else AS_STORED
    if orientation == AS_STORED:
        orientation = QUARTER_TURNS[untagged_rotation // 90 % 4]
    return orientation.applied_to(image)


def _srgb(frame: av.VideoFrame) -> np.ndarray:
    space = CodePoints(frame.color_primaries, frame.color_trc)
    # Not `frame.to_ndarray("rgb24")`: its shared converter keeps threads, and a forked worker waits on them.
    rgb = VideoReformatter().reformat(
        frame, format="rgb48le" if space.need_conversion else "rgb24", threads=1
    )
    if space.need_conversion:
        return from_code_points(rgb.to_ndarray(), space)
    if profile := frame.side_data.get("ICC_PROFILE"):
        return np.asarray(from_profile(Image.fromarray(rgb.to_ndarray()), bytes(profile)))
    return rgb.to_ndarray()
