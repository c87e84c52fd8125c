"""Any audio file as a stream of mono windows, in memory that does not grow with its length."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.features import UnreadableMedia

MAX_HOURS = 6
MAX_CHANNELS = 64
# Outside these rates, a few bytes of header make the resampler allocate without bound.
MIN_RATE, MAX_RATE = 1_000, 768_000
# Float files may hold anything. This leaves room for those scaled like 32-bit integers, and their squares stay finite.
MAX_AMPLITUDE = 2.0**31

# Playlists and concat scripts name other files and URLs. They are not among these formats, and whatever else might
# follow a reference, such as an M4A with external data, finds no protocol to open it with.
_ONLY_THIS_FILE = {"format_whitelist": "wav,w64,aiff,flac,mp3,aac,ogg,mov,matroska", "protocol_whitelist": "none"}
# Opening a file decodes its cover art or first video frame, where half a megabyte can unpack to half a gigabyte.
_NO_PICTURES = {"max_pixels": "1"}


def mono_windows(file: BinaryIO, rate: int, size: int) -> Iterator[FeatureArray]:
    """Yield at least one window of 1 to `size` finite samples at `rate`. A damaged file gives what can be decoded."""
    samples = 0
    try:
        with av.open(file, "r", options=_NO_PICTURES, container_options=_ONLY_THIS_FILE) as container:
            _check_length((container.duration or 0) / av.time_base)
            for window in _resampled(_frames(container), rate, size):
                samples += window.samples
                _check_length(samples / rate)
                yield _mixed(np.asarray(window.to_ndarray(), np.float32).reshape(window.samples, -1))
    except (av.FFmpegError, OSError):
        raise UnreadableMedia("the file is damaged or is not audio; save it as WAV, FLAC, MP3, Ogg or M4A") from None
    if not samples:
        raise UnreadableMedia("the file holds no audio that can be decoded; replace it")


def _check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise UnreadableMedia(f"the audio is longer than {MAX_HOURS} hours; split it into shorter clips")


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    if not container.streams.audio:
        return
    # A file that was cut short ends in an error, and a bad packet spoils only itself. Players carry on too.
    with suppress(av.FFmpegError):
        for packet in container.demux(container.streams.audio[0]):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                continue


def _resampled(frames: Iterable[av.AudioFrame], rate: int, size: int) -> Iterator[av.AudioFrame]:
    # Files that were joined end to end can change format midway, and a resampler serves one format.
    for (source_rate, channels, _), run in groupby(frames, lambda f: (f.rate, f.layout.nb_channels, f.format.name)):
        if not MIN_RATE <= source_rate <= MAX_RATE or channels > MAX_CHANNELS:
            raise UnreadableMedia(
                f"the audio has {channels} channels at {source_rate:,} Hz; "
                f"save it with at most {MAX_CHANNELS} channels, at {MIN_RATE:,} to {MAX_RATE:,} Hz"
            )
        resampler = av.AudioResampler("flt", rate=rate, frame_size=size, threads=1)
        for frame in run:
            frame.pts = None
            yield from resampler.resample(frame)
        yield from resampler.resample(None)


def _mixed(channels: FeatureArray) -> FeatureArray:
    """Shape (samples, channels) to (samples,)."""
    channels = np.nan_to_num(channels, posinf=0, neginf=0).clip(-MAX_AMPLITUDE, MAX_AMPLITUDE)
    if channels.shape[1] == 1:
        return channels[:, 0]
    # A plain mean would turn channels in opposite phase into silence, so flip those that oppose the loudest.
    loudest = channels[:, np.einsum("sc,sc->c", channels, channels).argmax()]
    signs = np.where(np.einsum("sc,s->c", channels, loudest) < 0, -1, 1)
    mixed: FeatureArray = np.einsum("sc,c->s", channels, (signs / len(signs)).astype(np.float32))
    return mixed
