"""Which methods run on a case, and where their results are kept."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import activelab
import hantke
import joblib
import numpy as np
import peers
from cases import Case, load
from harness import keep, kept, run_all, source_hash
from purchase import votes_evenly, votes_in_passes

from label_studio_quorum.cli.replay import features_for
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings

QUORUM = "Quorum"
AGGREGATORS = {"Majority": peers.majority, "Dawid-Skene": peers.dawid_skene}
PASSES = (1, 3, 5)
PAPERS = {name: keys for name, keys in hantke.METHODS.items() if name != "PL"} | {"SSAL": {"method": "ssal"}}
PUBLISHED = ("TDAL 1", "TDAL 1.5")


@dataclass(frozen=True)
class Method:
    name: str
    budgets: list[int | None]
    """None is the run that stops by itself."""
    run: Callable
    """From a seed and some of `budgets`, to pairs of a budget and its outcome: at least `votes` and `label`."""
    version: str = "peer"


@dataclass(frozen=True)
class Runs:
    """The runs of one case, kept for each method, budget and seed."""

    root: Path
    out: Path
    name: str
    most_seeds: int | None = None

    @property
    def case(self) -> Case:
        return load(self.root, self.name)

    @property
    def seeds(self):
        return range(self.case.spec.seeds)[: self.most_seeds]

    @property
    def folder(self):
        return self.out / "cache" / f"{self.name}-{self.case.fingerprint}"

    def quorum(self, **keys):
        """At the case's budgets and at default settings, or with these `keys` and no budget."""
        name = " ".join([QUORUM, *(f"{key}={value}" for key, value in keys.items())])
        budgets = [None] if keys else [*self.case.budgets, None]
        return Method(name, budgets, partial(self._quorum, **keys), source_hash())

    def fixed(self, aggregator, passes):
        return Method(f"{aggregator} of {passes}", [None], partial(self._fixed, aggregator=aggregator, passes=passes))

    def peers(self):
        case, budgets = self.case, self.case.peer_budgets
        # Dawid-Skene is slow, and has nothing to weigh below one vote a task.
        wanted = {"Majority": budgets, "Dawid-Skene": [budget for budget in case.budgets if budget >= case.tasks]}
        methods = [Method(name, its, partial(self._fixed, aggregator=name)) for name, its in wanted.items()]
        methods += [self.fixed(name, passes) for name in AGGREGATORS for passes in PASSES]
        if case.features:
            methods.append(Method("ActiveLab", budgets, self._activelab))
        for name, keys in PAPERS.items():
            # With no model, and no check that could lower trust, these two only buy one vote a task.
            if not case.features and (name == "SSAL" or (name == "TDAL 1" and not case.spec.team)):
                continue
            methods.append(Method(name, [*budgets, None], partial(self._paper, **keys)))
        return methods + self.published()

    def published(self):
        """TDAL on its paper's features, where the case is speech like its paper's."""
        names = PUBLISHED if self.name == "ravdess" else ()
        return [
            Method(f"{name}, IS09", [None], partial(self._paper, **PAPERS[name], features="is09")) for name in names
        ]

    def complete(self, method, jobs):
        """Make the runs that are not kept yet."""
        calls = [
            (method, seed, missing)
            for seed in self.seeds
            if (missing := [budget for budget in method.budgets if not self._path(method, budget, seed).exists()])
        ]
        run_all(f"{self.name}: {method.name}", self._make, calls, jobs)

    def outcomes(self, method, budget):
        """One for each seed, or none at all unless every seed has been run."""
        paths = [self._path(method, budget, seed) for seed in self.seeds]
        return list(map(joblib.load, paths)) if all(path.exists() for path in paths) else []

    def scores(self, method, budget, measure):
        return np.array([self.case.score(each["label"], measure) for each in self.outcomes(method, budget)])

    def votes_a_task(self, method, budget):
        return np.mean([each["votes"] for each in self.outcomes(method, budget)]) / self.case.tasks

    def _path(self, method, budget, seed):
        return self.folder / f"{method.name}-{method.version}" / f"{budget}-{seed}.z"

    def _make(self, method, seed, budgets):
        for budget, outcome in method.run(seed, budgets):
            keep(self._path(method, budget, seed), outcome)

    def _quorum(self, seed, budgets, **keys):
        case = self.case
        for budget in budgets:
            run = replay(
                case.labels, case.tasks, case.features, case.voters(seed), Settings(budget=budget, **keys), seed
            )
            plan = run.plan
            yield (
                budget,
                {"votes": len(run.votes), "label": plan.label, "source": plan.source, "confidence": plan.confidence},
            )

    def _fixed(self, seed, budgets, aggregator, passes=None):
        for budget in budgets:
            votes = votes_in_passes(self.case, seed, passes) if passes else votes_evenly(self.case, seed, budget)
            # Whole budgets are often the very votes of so many passes, and some cases share a recording.
            path = self.out / "cache" / aggregator / f"{joblib.hash([self.case.tasks, votes])}.z"
            yield budget, {"votes": len(votes), "label": kept(path, AGGREGATORS[aggregator], self.case, votes)}

    def _activelab(self, seed, budgets):
        # Its batches end at the budgets, so a run for only some of them would be another run.
        rows = kept(self.folder / "components.z", activelab.tuned_rows, self.case)
        return activelab.activelab(self.case, seed, self.case.peer_budgets, rows)

    def _paper(self, seed, budgets, features=None, **keys):
        values = features_for(self.case.folder, Settings(features=features)) if features else self.case.features
        if values:
            path = self.folder / f"complexity-{features}.z"
            keys["svm_complexity"] = kept(path, peers.tuned_complexity, self.case, values)
        return peers.paper(self.case, seed, budgets, values, **keys)
