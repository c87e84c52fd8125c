"""Check each graph that Quorum builds against its publisher's code: python benchmarks/graphs.py PEER_PYTHON

PEER_PYTHON is the interpreter of an environment with transformers, PyTorch and Pillow. Both sides start from the same
sound, sentence and photo. The tests pin a few of the publisher's numbers; this compares them all.
"""

import pickle
import subprocess
from pathlib import Path

import numpy as np
import typer
from sklearn.datasets import load_sample_image
from tokenizers import Tokenizer

from quorum_plugins.audio import whisper, whisper_graph
from quorum_plugins.image import dinov2, dinov2_graph
from quorum_plugins.runtime import open_session
from quorum_plugins.text import minilm, minilm_graph

SENTENCE = "Das Paket kam zwei Wochen zu spät, and nobody apologised."
PEER = """
import pickle, sys, numpy, torch, transformers as t
names, sound, sentence, photo = pickle.load(sys.stdin.buffer)
heard = t.AutoFeatureExtractor.from_pretrained(names[0])(sound, sampling_rate=16000, return_tensors="pt")
read = t.AutoTokenizer.from_pretrained(names[1])(sentence, return_tensors="pt")
seen = t.AutoImageProcessor.from_pretrained(names[2])(photo, do_resize=False, do_center_crop=False, return_tensors="pt")
audio, text, image = map(t.AutoModel.from_pretrained, names)
with torch.inference_mode():
    hidden = [
        audio.encoder(heard.input_features, output_hidden_states=True).hidden_states[1:3],
        text(**read, output_hidden_states=True).hidden_states[3::3],
        [image(**seen).last_hidden_state],
    ]
pickle.dump([torch.cat(list(layers), -1)[0].numpy() for layers in hidden], sys.stdout.buffer)
"""


def main(peer_python: Path) -> None:
    seconds, side = np.arange(30 * whisper.RATE) / whisper.RATE, dinov2.GRID * dinov2.PATCH
    sound = 0.3 * np.sin(2000 * seconds + 300 * np.sin(3 * seconds)) * np.sin(5 * seconds)
    sound = (sound + np.random.default_rng(0).normal(0, 0.01, len(sound))).astype(np.float32)
    photo = load_sample_image("china.jpg")[: 2 * side : 2, : 2 * side : 2]
    tokens = np.array(Tokenizer.from_file(str(minilm.MODEL.find(minilm.TOKENIZER))).encode(SENTENCE).ids)
    graphs = {
        whisper: (whisper_graph, (whisper.RATE, whisper.BINS), {"power": whisper.power_spectrogram(sound)}),
        minilm: (minilm_graph, (), {"tokens": tokens}),
        dinov2: (dinov2_graph, (dinov2.GRID,), {"patches": dinov2.patches_of(photo.astype(np.float32))}),
    }
    given = pickle.dumps(([module.MODEL.repository for module in graphs], sound, SENTENCE, photo))
    published = pickle.loads(subprocess.check_output([peer_python, "-c", PEER], input=given))
    print("| Model | Relative error without integers | With integers | Cosine of the mean, with integers |")
    print("|---" * 4 + "|")
    for (module, (graph, arguments, feed)), theirs in zip(graphs.items(), published, strict=True):
        exact, quick = (
            open_session(graph.build_graph(module.MODEL.find(), *arguments, quantize=quantize)).run(None, feed)[0]
            for quantize in (False, True)
        )
        errors = [np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) for ours in (exact, quick)]
        ours, theirs = (mean / np.linalg.norm(mean) for mean in (quick.mean(axis=0), theirs.mean(axis=0)))
        print(f"| {module.MODEL.repository} | {errors[0]:.1g} | {errors[1]:.2f} | {ours @ theirs:.3f} |")


if __name__ == "__main__":
    typer.run(main)
