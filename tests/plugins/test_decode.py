import contextlib
import io
import struct

import av
import numpy as np
import pytest

from label_studio_quorum.features import UnreadableMedia
from quorum_plugins.audio import decode
from tests.plugins.sounds import FORMATS, encoded, melody

RATE = 16_000


def decoded(file):
    windows = list(decode.mono_windows(file, RATE, 5_000))
    assert all(0 < len(window) <= 5_000 and window.dtype == np.float32 for window in windows)
    return np.concatenate(windows)


def likeness(samples):
    """The best correlation with the melody at any delay, since some formats start late."""
    wanted = melody(rate=RATE)
    overlap = np.fft.irfft(np.fft.rfft(samples, 2**17) * np.fft.rfft(wanted, 2**17).conj())
    return np.abs(overlap).max() / np.linalg.norm(samples) / np.linalg.norm(wanted)


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_sound_back(kind):
    samples = decoded(encoded(np.c_[melody(), melody()], kind))
    assert len(samples) == pytest.approx(2 * RATE, rel=0.03)
    assert likeness(samples) > 0.95


@pytest.mark.parametrize("kind", ["wav", "wav-float"])
@pytest.mark.parametrize("rate", [8_000, 16_000, 22_050, 192_000])
@pytest.mark.parametrize("channels", [1, 3, 8, 20])
def test_any_rate_and_channel_count(kind, rate, channels):
    samples = decoded(encoded(np.tile(melody(rate=rate)[:, None], channels), kind, rate))
    np.testing.assert_allclose(samples[100:-100], melody(rate=RATE)[100:-100], atol=0.01)


def test_channels_in_opposite_phase_do_not_cancel():
    np.testing.assert_allclose(decoded(encoded(np.c_[melody(), -melody()])), decoded(encoded(melody())), atol=1e-4)


def test_a_sound_on_the_second_channel_alone_is_heard():
    assert likeness(decoded(encoded(np.c_[0 * melody(), melody()]))) > 0.99


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "vorbis", "opus"])
def test_a_truncated_file_gives_its_start(kind):
    content = encoded(np.c_[melody(6), melody(6)], kind).getvalue()
    assert RATE < len(decoded(io.BytesIO(content[: len(content) * 2 // 3 + 1]))) < 5 * RATE


@pytest.mark.parametrize("kind", ["mp3", "aac"])
def test_files_joined_end_to_end_may_change_format(kind):
    first, second = encoded(melody(rate=24_000), kind, 24_000), encoded(np.c_[melody(), melody()], kind)
    assert len(decoded(io.BytesIO(first.getvalue() + second.getvalue()))) == pytest.approx(4 * RATE, rel=0.05)


@pytest.mark.parametrize("kind", FORMATS)
def test_damage_anywhere_gives_finite_sound_or_a_refusal(kind):
    rng = np.random.default_rng(0)
    content = np.frombuffer(encoded(np.c_[melody(0.3), melody(0.3)], kind).getvalue(), np.uint8)
    for reach in np.geomspace(40, len(content) - 1, 30, dtype=int):
        damaged = content.copy()
        damaged[rng.integers(reach, size=4)] = rng.integers(256, size=4)
        for file in (damaged, content[:reach]):
            with contextlib.suppress(UnreadableMedia):
                assert np.isfinite(decoded(io.BytesIO(file.tobytes()))).all()


@pytest.mark.parametrize("content", [b"", b"<html>Log in</html>", encoded(melody()).getvalue()[:44]])
def test_what_is_not_audio_is_refused(content):
    with pytest.raises(UnreadableMedia):
        decoded(io.BytesIO(content))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile other.mp3\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.mp3\n#EXT-X-ENDLIST\n"),
    ],
)
@pytest.mark.parametrize("guard", ["format_whitelist", "protocol_whitelist"])
def test_either_guard_stops_a_playlist_from_opening_another_file(tmp_path, monkeypatch, guard, name, text):
    monkeypatch.setattr(decode, "_ONLY_THIS_FILE", {guard: decode._ONLY_THIS_FILE[guard]})
    (tmp_path / "other.mp3").write_bytes(encoded(melody(), "mp3").getvalue())
    (path := tmp_path / name).write_text(text)
    with av.open(str(path)) as unguarded:
        assert next(unguarded.decode(audio=0)).samples
    with path.open("rb") as file, pytest.raises(UnreadableMedia):
        decoded(file)


@pytest.mark.parametrize("kind", ["flac", "mp3"])
def test_audio_past_the_limit_is_refused_whether_or_not_its_header_says_so(monkeypatch, kind):
    monkeypatch.setattr(decode, "MAX_HOURS", 3 / 3600)
    with pytest.raises(UnreadableMedia, match="longer than"):
        next(decode.mono_windows(encoded(melody(4), kind), RATE, 100))
    understated = bytearray(encoded(melody(4), "flac").getvalue())
    understated[22:26] = struct.pack(">I", 48_000)
    with pytest.raises(UnreadableMedia, match="longer than"):
        decoded(io.BytesIO(understated))


@pytest.mark.parametrize(("container", "picture", "sound"), [("mov", "png", "aac"), ("mp3", "png", "libmp3lame")])
def test_pictures_beside_the_sound_are_not_decoded(monkeypatch, container, picture, sound):
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        video = output.add_stream(picture, rate=1, width=64, height=64)
        video.codec_context.pix_fmt = "rgb24"
        audio = output.add_stream(sound, rate=48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(melody()[None], "flt", "mono")
        frame.sample_rate, frame.pts = 48_000, 0
        still = av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8))
        output.mux([*video.encode(still), *video.encode(None), *audio.encode(frame), *audio.encode(None)])
    frames, opened = decode._frames, []

    def watched(container):
        opened.append(container.streams.video[0].codec_context.pix_fmt)
        return frames(container)

    monkeypatch.setattr(decode, "_frames", watched)
    assert likeness(decoded(io.BytesIO(file.getvalue()))) > 0.95
    monkeypatch.setattr(decode, "_NO_PICTURES", {})
    decoded(io.BytesIO(file.getvalue()))
    # FFmpeg learns the format of a picture only by decoding it.
    assert opened == [None, "rgb24"]


def test_an_absurd_rate_is_refused():
    with pytest.raises(UnreadableMedia, match="at 2 Hz"):
        decoded(encoded(melody(0.1), rate=2))
