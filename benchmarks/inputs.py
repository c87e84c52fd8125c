"""What joining inputs costs and gains: python -m benchmarks.inputs DATA_DIR OTHER_DIR

Each folder needs a truth.csv. The first one's tasks get a second input, made up or taken from the other folder, where
it says nothing of their labels. Scores are the accuracy of the default method's classifier on the other tasks, after
two simulated annotators, who are always right, have voted on a random few.
"""

from pathlib import Path

import numpy as np
import typer
from sklearn import datasets

from label_studio_quorum.cli.replay import features_for
from label_studio_quorum.core.learn import learn
from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.datasets.folder import features_from, read_folder
from label_studio_quorum.features.joining import join
from label_studio_quorum.features.readers import TABLE, Block, Reader, read_in_place
from label_studio_quorum.label_studio.inputs import Input
from label_studio_quorum.settings import Settings
from tests.core.projects import project

TASKS = 800
LABELLED = 100, 400
SEEDS = 5


def main(data_dir: Path, other_dir: Path) -> None:
    rng, folder = np.random.default_rng(0), read_folder(data_dir)
    rows = rng.permutation(len(folder.tasks))[:TASKS]
    own, truth = features_for(folder, Settings()).values[rows], folder.truth.label[rows]
    other = rng.permutation(features_for(read_folder(other_dir), Settings()).values)[: len(rows)]
    noise = rng.normal(size=(len(rows), 5))
    telling = noise + 2 * rng.normal(size=(truth.max() + 1, 5))[truth]
    cases = {
        "Its own input alone": (encoded(own),),
        "With an unrelated encoder's vectors": (encoded(own), encoded(other)),
        "With those in a tenth of the tasks": (encoded(own), encoded(other, 0.1)),
        "With a table of five unrelated numbers": (encoded(own), table(noise)),
        "A table of five telling numbers alone": (table(telling),),
        "With an unrelated encoder's vectors ": (table(telling), encoded(other)),
        "With the folder's own input": (table(telling), encoded(own)),
    }
    print(f"| {data_dir.name} | " + " | ".join(f"{count} labels | Side by side" for count in LABELLED) + " |")
    print("|---" * (1 + 2 * len(LABELLED)) + "|")
    for name, blocks in cases.items():
        plain = features_from(np.hstack([block.features.values for block in blocks]))
        pairs = zip(accuracies(join(blocks), truth), accuracies(plain, truth), strict=True)
        print(f"| {name.strip()} | " + " | ".join(f"{ours:.1f} | {naive:.1f}" for ours, naive in pairs) + " |")

    print("\n| Table | As it is | Any scales | And a fifth of the cells empty | Any scales, as plain vectors |")
    print("|---" * 5 + "|")
    for load in (datasets.load_wine, datasets.load_breast_cancer, datasets.load_digits):
        cells, truth = load(return_X_y=True)
        scaled = cells * 10.0 ** rng.integers(-6, 7, cells.shape[1])
        holed = np.where(rng.random(cells.shape) < 0.2, np.nan, scaled)
        forms = [*(join([table(one)]) for one in (cells, scaled, holed)), features_from(scaled.astype(np.float32))]
        print(f"| {load.__name__[5:]} | " + " | ".join(f"{accuracies(one, truth)[0]:.1f}" for one in forms) + " |")


def encoded(rows, share=1.0):
    known = np.arange(len(rows)) < share * len(rows)
    return Block(Reader(Input("vector", "vector"), "vectors"), Features(rows * known[:, None], known))


def table(rows):
    return read_in_place(Reader(Input("table", TABLE), TABLE), [{TABLE: row} for row in rows.tolist()])


def accuracies(features, truth):
    scores, model = np.zeros(len(LABELLED)), None
    for seed in range(SEEDS):
        order = np.random.default_rng(seed).permutation(len(truth))
        for place, count in enumerate(LABELLED):
            taught, rest = np.split(order, [min(count, 2 * len(truth) // 3)])
            votes = [(task, annotator, truth[task]) for task in taught for annotator in range(2)]
            model = learn(project(len(truth), votes, truth.max() + 1, features=features), Settings(), model)
            scores[place] += 100 / SEEDS * np.mean(model.opinion(rest).argmax(axis=1) == truth[rest])
    return scores


if __name__ == "__main__":
    typer.run(main)
