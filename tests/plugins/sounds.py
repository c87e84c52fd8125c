"""Sounds made on the spot, in any format."""

import io

import av
import numpy as np

FORMATS = {
    "wav": ("wav", "pcm_s16le"),
    "wav-24": ("wav", "pcm_s24le"),
    "wav-float": ("wav", "pcm_f32le"),
    "aiff": ("aiff", "pcm_s16be"),
    "flac": ("flac", "flac"),
    "mp3": ("mp3", "libmp3lame"),
    "vorbis": ("ogg", "vorbis"),
    "opus": ("ogg", "libopus"),
    "m4a": ("ipod", "aac"),
    "aac": ("adts", "aac"),
    "webm": ("webm", "libopus"),
}


def melody(seconds=2.0, rate=48_000, pitch=220):
    """A rising tone with overtones, which swells three times a second."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * pitch * (time + 0.1 * time**2)
    return (sum(np.sin(k * phase) / k for k in range(1, 6)) * (0.2 + 0.1 * np.sin(6 * np.pi * time))).astype("f4")


def tone(hertz, seconds=1.0):
    """A sine of amplitude 0.5 at 16 kHz."""
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * 16_000)) / 16_000)).astype("f4")


def noise(seconds=1.0):
    """White, at 16 kHz, and always the same."""
    return np.random.default_rng(0).normal(0, 0.1, round(seconds * 16_000)).astype("f4")


def encoded(samples, kind="wav", rate=48_000, times=1):
    """`samples`, of shape (samples,) or (samples, channels), `times` over, as a file in memory."""
    samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo"}.get(samples.shape[1], f"{samples.shape[1]} channels")
    file = io.BytesIO()
    with av.open(file, "w", format=FORMATS[kind][0]) as container:
        stream = container.add_stream(FORMATS[kind][1], rate=rate, layout=layout, options={"strict": "experimental"})
        for turn in range(times):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.pts = rate, turn * len(samples)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    file.seek(0)
    return file
