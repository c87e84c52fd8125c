"""The papers' methods as presets: what each key is when the settings leave it out."""

from dataclasses import dataclass, replace
from typing import Literal

Order = Literal["least_certain", "medium_certain", "random"]
CloseOn = Literal["votes", "agreement"]
Voting = Literal["plain", "trust_weighted"]
Certainty = Literal["margin", "probability"]
Upsampling = Literal["none", "random", "smote"]
Scenario = Literal["pool", "stream"]

ROUND_SHARE = 0.05
"""The papers' rounds are 2 and 3% of their data. A small project needs more for a round to teach anything."""
SMALLEST_ROUND, LARGEST_ROUND = 20, 200
START_FOR_A_LABEL = 4
"""With fewer, a random start often misses a label, and the model cannot be unsure about one that it has never seen."""


@dataclass(frozen=True)
class Recipe:
    """Each field but `asks_people` and `audio_features` is the setting of that name. The defaults are Hantke's."""

    agreement_level: float
    close_on: CloseOn = "votes"
    voting: Voting = "plain"
    order: Order = "least_certain"
    certainty: Certainty = "margin"
    upsampling: Upsampling = "none"
    scenario: Scenario = "pool"
    self_training: bool = False
    start_size: int | None = None
    round_size: int | None = None
    buffer_size: int | None = None
    ask_below: float | None = None
    self_train_above: float | None = None
    self_train_size: int | None = None
    asks_people: bool = True
    """After the starting set."""
    audio_features: str = "is09"

    @property
    def sieves(self) -> bool:
        """Han's table 4: only the doubtful tasks of a stream enter the buffer."""
        return self.ask_below is not None and not self.self_training

    @property
    def sums_trust(self) -> bool:
        """Whether `agreement_level` is held against a sum of weights, and not against a count of votes."""
        return (self.close_on, self.voting) == ("agreement", "trust_weighted")

    def sized(self, tasks: int, labels: int) -> "Sizes":
        people = self.round_size or min(max(SMALLEST_ROUND, round(ROUND_SHARE * tasks)), LARGEST_ROUND)
        # Han's stream sends half of a buffer to people and a tenth to the model. Hantke gives both the same.
        model = max(1, people // 5) if self.scenario == "stream" else people
        chooses = self.self_training or (self.order != "random" and not self.sieves)
        return Sizes(
            start=self.start_size or max(people, START_FOR_A_LABEL * labels),
            round=people,
            buffer=self.buffer_size or people * (2 if chooses else 1),
            people=people if self.ask_below is None else self.round_size,
            model=model if self.self_train_above is None and not self.self_train_size else self.self_train_size,
        )


@dataclass(frozen=True)
class Sizes:
    """Numbers of tasks, for a project of one size."""

    start: int
    round: int
    buffer: int
    people: int | None
    """At most, in a round. None where a threshold alone decides."""
    model: int | None


_HAN = Recipe(1, certainty="probability", upsampling="smote", self_training=True, audio_features="avec")

PRESETS = {
    "passive": Recipe(5, order="random"),
    "al": Recipe(3),
    "dal": Recipe(2, close_on="agreement"),
    "tdal": Recipe(1, close_on="agreement", voting="trust_weighted"),
    "self_training": replace(_HAN, asks_people=False),
    "ssal": _HAN,
}
HAN_THRESHOLD = 0.95
"""For self-training on a pool."""
