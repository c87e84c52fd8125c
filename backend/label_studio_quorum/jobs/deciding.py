"""From the mirror to a decision: features, model and plan, for one question and one set of settings."""

from collections.abc import Callable
from dataclasses import replace

from label_studio_quorum.core.methods import decide
from label_studio_quorum.core.state import State
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.decision import Decision, until_work_resumes
from label_studio_quorum.jobs.features import FeatureJob, extractor_for
from label_studio_quorum.jobs.learning import Learner
from label_studio_quorum.jobs.snapshots import Snapshots
from label_studio_quorum.label_studio.label_config import Question, parse_question
from label_studio_quorum.settings import Settings, parse_extra_params
from label_studio_quorum.store.mirror import Mirror


def settings_for(label_config: str, extra_params: object) -> Settings:
    """What an admin typed, if it is valid and fits the question."""
    question, settings = parse_question(label_config), parse_extra_params(extra_params)
    settings.check_against(question.labels)
    if question.numeric and settings.decoy_labels:
        raise QuorumError("decoy_labels is for choices, and this project asks for a number; remove it")
    extractor_for(label_config, settings)
    return settings


class Decider:
    """`wake` is called from the background when new features or a new model are ready."""

    def __init__(
        self, context: Context, mirror: Mirror, question: Question, settings: Settings, wake: Callable[[], None]
    ) -> None:
        self.question = question
        self.label_config = mirror.project.label_config
        self.settings = settings
        self._mirror = mirror
        self._snapshots = Snapshots(mirror, question, settings)
        self._learner = Learner(settings, wake)
        self._state = State.model_validate_json(mirror.project.state)
        extractor = extractor_for(self.label_config, settings)
        self.features = FeatureJob(context, mirror, extractor, wake) if extractor else None

    @property
    def busy(self) -> bool:
        return self._learner.busy or (self.features is not None and self.features.busy)

    def decide(self, can_check: bool, now: float) -> Decision:
        """The outcome goes into the mirror, which must be saved before any of it is written to Label Studio."""
        snapshot = self._snapshots.take(self.features.collect() if self.features else None, can_check)
        model = self._learner.model_for(snapshot)
        plan, self._state = decide(snapshot, model, self._state, self.settings, now)
        plan = self._snapshots.with_earlier_labels(plan)
        if not self.settings.dry_run:
            plan = until_work_resumes(plan, snapshot, now)
            # A dry run's audit draws are never put to anyone, so they are not kept.
            self._mirror.project.state = self._state.model_dump_json()
        self._learner.start_if_due(replace(snapshot, tasks=self._snapshots.record(plan, now)), self._state)
        return Decision(self.question, self.settings, snapshot, model, self._state, plan, now)

    def stop(self) -> None:
        if self.features:
            self.features.stop()
