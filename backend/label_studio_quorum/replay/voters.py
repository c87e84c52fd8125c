"""Who answers in a replay, and which labels are on offer."""

from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.datasets.folder import DataFolder, RecordedVotes
from label_studio_quorum.datasets.numbers import on_a_scale, values_of
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.label_config import MAX_LABELS
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.settings import Settings

MAX_CROWD = 1_000

_EXAMPLE = "--crowd careful=3,sloppy=1,random=1"


def choose_voters(
    folder: DataFolder, crowd: str | None, settings: Settings, seed: int
) -> tuple[tuple[str, ...], RecordedVotes | Crowd]:
    """The labels, and the simulated team that `crowd` describes or else the recorded votes."""
    if crowd is None:
        if folder.votes is None:
            simulate = f"simulate a team with {_EXAMPLE}" if folder.truth else f"add a truth.csv and pass {_EXAMPLE}"
            raise QuorumError(f"{folder.path} has no recorded votes; add a votes.csv, or {simulate}")
        # A decoy that nobody picked is still on offer.
        unpicked = () if folder.votes.numeric else settings.decoy_labels
        return _checked(tuple(dict.fromkeys([*folder.votes.labels, *unpicked])), "votes.csv", settings), folder.votes
    if folder.truth is None:
        raise QuorumError(f"a simulated team answers from the truth; add a truth.csv to {folder.path}")
    if len(unknown := (folder.truth.label == NO_LABEL).nonzero()[0]):
        raise QuorumError(
            f"a simulated team needs every task's truth, and truth.csv lacks {len(unknown):,}, such as "
            f"{folder.tasks[unknown[0]][:60]!r}; add them there or remove them from tasks.csv"
        )
    if folder.truth.numeric:
        labels, truth = on_a_scale(values_of(folder.truth.labels)[folder.truth.label])
        _checked(labels, "truth.csv", settings)
        return labels, Crowd(_kinds(crowd), truth, len(labels), seed, values=values_of(labels))
    labels = _checked(tuple(dict.fromkeys([*folder.truth.labels, *settings.decoy_labels])), "truth.csv", settings)
    decoys = len(labels) - len(folder.truth.labels)
    return labels, Crowd(_kinds(crowd), folder.truth.label, len(labels), seed, decoys=decoys)


def _checked(labels: tuple[str, ...], file: str, settings: Settings) -> tuple[str, ...]:
    if not 2 <= len(labels) <= MAX_LABELS:
        raise QuorumError(
            f"replay needs 2 to {MAX_LABELS:,} different labels, and {file} has {len(labels):,}; check its label column"
        )
    settings.check_against(labels)
    return labels


def _kinds(crowd: str) -> list[str]:
    kinds: list[str] = []
    for part in crowd.split(","):
        kind, _, count = (text.strip() for text in part.partition("="))
        if not count.isdecimal():
            raise QuorumError(f"--crowd has {part[:60]!r}; write it like {_EXAMPLE}")
        if len(kinds) + float(count) > MAX_CROWD:
            raise QuorumError(f"--crowd asks for more than {MAX_CROWD:,} annotators; ask for fewer")
        kinds += [kind.lower()] * int(count)
    return kinds
