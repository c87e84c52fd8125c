"""Votes for the peers that run outside replay, from the same source and in the same order as replay's."""

import numpy as np

from label_studio_quorum.replay.answers import Answer, answers_from


class Purchase:
    def __init__(self, case, seed):
        self._answers = answers_from(case.voters(seed), case.labels, seed)
        self._rows = []
        self._exhausted = np.zeros(case.tasks, dtype=bool)
        self.shuffled = np.random.default_rng([seed, 70]).permutation(case.tasks)

    def __len__(self):
        return len(self._rows)

    @property
    def votes(self):
        """Shape (votes, 3): task, annotator and label, in the order bought."""
        return np.array(self._rows)

    def ask(self, tasks, count=None):
        """One more vote on each of `tasks` that has one left, from the first, until `count` are bought."""
        goal, tasks = len(self) + (len(tasks) if count is None else count), tasks[~self._exhausted[tasks]]
        while len(tasks) and len(self) < goal:
            offered = tasks[: goal - len(self)]
            # A simulated team says nothing of the tasks that all of it has answered.
            events = list(self._answers.round(offered, (), len(self))) or offered.tolist()
            answers = [(each.task, each.annotator, each.label) for each in events if isinstance(each, Answer)]
            ran_out = [each for each in events if isinstance(each, int)]
            self._rows += answers
            self._exhausted[ran_out] = True
            tasks = tasks[~np.isin(tasks, ran_out + [task for task, _, _ in answers])]


def votes_in_passes(case, seed, passes):
    """Up to so many votes on each task."""
    bought = Purchase(case, seed)
    for _ in range(passes):
        bought.ask(bought.shuffled)
    return bought.votes


def votes_evenly(case, seed, budget):
    """Whole passes over the tasks, and the start of one more."""
    bought = Purchase(case, seed)
    while len(bought) < budget:
        bought.ask(bought.shuffled, budget - len(bought))
    return bought.votes
