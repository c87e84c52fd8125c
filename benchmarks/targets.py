"""The targets for accuracy against votes, as tables. A run that has not been made has no row."""

import numpy as np
from harness import met, points, table, verdict

FLOORS = {
    "esc50": {0.4: 0.85, 1: 0.93},
    "labelme": {0.2: 0.80, 1: 0.86},
    "sentiment_polarity": {1.5: 0.886, 2.5: 0.914},
}
"""The accuracy to reach, by votes a task."""
FIVE_VOTES = {name: {2.5: "Majority", 3.3: "Dawid-Skene"} for name in ("dog", "rte", "web")}
"""The aggregator of five votes to match, by votes a task."""
ALLOWED = 0.01
GAP = ["Gap, points", "Verdict"]


def savings(all_runs):
    rows = []
    for runs in all_runs:
        goals = [(each, "", floor) for each, floor in FLOORS.get(runs.name, {}).items()]
        for each, aggregator in FIVE_VOTES.get(runs.name, {}).items():
            peer = runs.fixed(aggregator, 5)
            goals.append((each, peer.name, runs.scores(peer, None, "accuracy")))
        for each, name, goal in goals:
            own = runs.scores(runs.quorum(), runs.case.budget(each), "accuracy")
            if len(own) and np.size(goal):
                rows.append([runs.name, each, *_compared(own, name, goal), verdict(own - goal)])
    return table("Targets", ["Case", "Votes a task", "Quorum", "Must reach", *GAP], rows)


def against_published_labels(runs):
    """The labels themselves, where published.py compares models on other speakers."""
    rows = []
    for peer in runs.published():
        if not len(goal := runs.scores(peer, None, "UAR")):
            continue
        cost = runs.votes_a_task(peer, None)
        budget = max(budget for budget in runs.case.budgets if budget <= cost * runs.case.tasks / 4)
        if len(own := runs.scores(runs.quorum(), budget, "UAR")):
            name = f"{peer.name}, at {cost:.2f}"
            rows.append([_share(runs, budget), *_compared(own, name, goal), verdict(own - goal)])
    header = ["Votes a task", "Quorum", "TDAL", *GAP]
    return table(f"{runs.name}: UAR of the labels, with a quarter of TDAL's votes", header, rows)


def never_worse(all_runs):
    rows = []
    for runs in all_runs:
        for measure in runs.case.spec.measures:
            finished = [
                (peer.name, budget or runs.votes_a_task(peer, None) * runs.case.tasks, scores)
                for peer in runs.peers()
                for budget in peer.budgets
                if len(scores := runs.scores(peer, budget, measure))
            ]
            note = ", some peers not run" if len(finished) < sum(len(peer.budgets) for peer in runs.peers()) else ""
            for budget in runs.case.budgets:
                # A peer that does better with fewer votes could have stopped there.
                rivals = [each for each in finished if each[1] <= budget]
                if budget >= runs.case.tasks and rivals and len(own := runs.scores(runs.quorum(), budget, measure)):
                    name, cost, best = max(rivals, key=lambda each: each[2].mean())
                    cells = [
                        *_compared(own, f"{name}, at {_share(runs, cost)}", best),
                        verdict(own - best, ALLOWED) + note,
                    ]
                    rows.append([runs.name, measure, _share(runs, budget), *cells])
    header = ["Case", "Measure", "Votes a task", "Quorum", "Best peer", *GAP]
    return table("Never more than 1 point behind the best peer", header, rows)


def defaults(all_runs):
    rows = []
    for runs in all_runs:
        quorum, peer = runs.quorum(), runs.fixed("Majority", 5)
        for measure in runs.case.spec.measures:
            own, goal = runs.scores(quorum, None, measure), runs.scores(peer, None, measure)
            if len(own) and len(goal):
                cost, limit = runs.votes_a_task(quorum, None), runs.votes_a_task(peer, None)
                result = verdict(own - goal, ALLOWED) if cost < limit else met(False)
                rows.append([runs.name, measure, f"{cost:.2f}", f"{limit:.2f}", *_compared(own, "", goal), result])
    header = ["Case", "Measure", "Votes a task", "Majority's", "Quorum", "Majority", *GAP]
    return table("Default settings against five-vote majority", header, rows)


def every_method(runs, measure):
    budgets, rows = runs.case.peer_budgets, []
    for method in [runs.quorum(), *runs.peers()]:
        found = {budget: runs.scores(method, budget, measure) for budget in [*budgets, None]}
        cells = [f"{scores.mean():.3f}" if len(scores) else "" for scores in found.values()]
        if cells[-1]:
            cells[-1] += f" at {runs.votes_a_task(method, None):.2f}"
        if any(cells):
            rows.append([method.name, *cells])
    header = ["Votes a task", *(_share(runs, budget) for budget in budgets), "No budget"]
    return table(f"{runs.name}: {measure}, mean of {len(runs.seeds)} seeds", header, rows)


def _compared(own, name, goal):
    return [f"{own.mean():.3f}", f"{np.mean(goal):.3f} {name}".strip(), points(own - goal)]


def _share(runs, budget):
    return f"{round(budget / runs.case.tasks, 2):g}"
