"""Why a task is as it is, in a plain sentence."""

from dataclasses import dataclass

from label_studio_quorum.insight.display.render import counted, percent
from label_studio_quorum.insight.display.rows import TaskLine
from label_studio_quorum.insight.findings import Findings
from label_studio_quorum.insight.weights import FAINT
from label_studio_quorum.label_studio.questions import BLANK_NAME
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.tables import DecisionRow, TaskRow


@dataclass(frozen=True)
class Vote:
    annotator: int
    name: str
    answer: str | None
    """None for a skip, or for an answer that is not one of the labels."""
    purpose: str
    time: float
    seconds: float | None
    prefilled: bool
    expert: bool
    stands: bool
    """It is this annotator's vote on the task: no check, and not replaced by a later answer."""
    weight: float | None
    """None if it does not stand, or if it is newer than the findings."""
    trust: float | None


@dataclass(frozen=True)
class Case:
    task: TaskRow
    source: str
    """Of the question that is shown, as is the label."""
    label: str | None
    asked: bool
    line: TaskLine | None
    """None for a task that is newer than the findings."""
    decision: DecisionRow | None
    votes: list[Vote]
    """Those that stand."""
    rank: int
    pooled: bool = False
    """The question takes several ticks."""
    conditional: bool = False


def is_left_alone(task: TaskRow) -> bool:
    return task.finished_before and not task.reopened and not task.finals


def sentence(case: Case, findings: Findings | None, settings: Settings) -> str:
    """It begins with "Quorum" wherever there is a decision, so that its date can be put first."""
    task, line = case.task, case.line
    if is_left_alone(task):
        given = counted(len(case.votes), "vote")
        majority = f" The plain majority is “{line.label}”." if line and line.label else ""
        return f"This task was finished before Quorum was connected, with {given}, and is left as it was.{majority}"
    if not case.asked:
        return "This task does not ask this question: it is hidden, is left blank, or came after the task had closed."
    if case.source == "guess":
        if task.source != "guess":
            return "Quorum closed this task with no answer to this question, since nobody is left to ask."
        return _not_closed(case)
    verb = "would close" if settings.dry_run else "closed"
    label = "with no label" if case.label is None else f"as “{case.label}”"
    if task.source == "guess":
        return f"Quorum settled this question {label}{_reason(case, findings, settings)} The task waits for another."
    return f"Quorum {verb} this task {label}{_reason(case, findings, settings)}"


def _not_closed(case: Case) -> str:
    line, given = case.line, counted(len(case.votes), "vote")
    best = f" The best guess is “{line.label}”, at {percent(line.confidence or 0)}." if line and line.label else ""
    if line and line.status == "parked":
        return f"Quorum {'reopened and ' * bool(case.decision)}has parked this task after {given}.{best}"
    place = f" It is number {case.rank + 1:,} in the queue." if case.rank >= 0 else ""
    if case.decision:
        return f"Quorum reopened this task. It has {given}, and is waiting for more.{best}{place}"
    return f"Quorum is waiting for {'another' if case.votes else 'a first'} vote on this task.{best}{place}"


def _reason(case: Case, findings: Findings | None, settings: Settings) -> str:
    source, line = case.source, case.line
    if source == "expert":
        return ", because an expert said so, and that is final."
    if source == "self_trained":
        return f" on the model's word alone. The method {settings.method} has no audit."
    if source == "machine":
        bound = findings.audit.bound if findings else None
        told = f" on the model's word, {'and not on its votes' if case.votes else 'with no vote'}."
        if not bound:
            return told
        return (
            f"{told} An audit shows, at 95% confidence, that at most {percent(bound, 1)} of such labels differ from "
            "what people would settle on."
        )

    backing = _backing(case, findings.tolerance if findings else None)
    if settings.method != "quorum":
        rule = f"the method {settings.method} at level {settings.recipe.agreement_level:g}"
        return f": {backing}, which {'settles' if source == 'agreed' else 'does not settle'} it under {rule}."
    if source == "unresolved":
        # An answer that hides the question counts towards the maximum too.
        faint = sum(vote.weight is not None and vote.weight < FAINT for vote in case.votes)
        spent = (case.task.authors if case.conditional else len(case.votes)) - faint >= settings.max_votes
        end = f"max_votes is {settings.max_votes}" if spent else "nobody is left to ask"
        return f", its best guess: {backing}. That does not settle it, but {end}."
    sure = case.decision.confidence if case.decision else line and line.status == "agreed" and line.confidence
    weighed = "trust and the model" if line and line.model_label else "trust"
    return f": {backing}." + (f" Counting {weighed}, it was {percent(sure)} sure." if sure else "")


def _backing(case: Case, tolerance: float | None) -> str:
    label, answers = case.label, [vote.answer for vote in case.votes]
    if case.pooled and label not in answers:
        return f"no vote gives this very set, which is pooled tick by tick from {counted(len(answers), 'vote')}"
    if tolerance is None or label is None or label == BLANK_NAME:
        behind, how = answers.count(label), "for"
    else:
        gaps = [abs(float(answer) - float(label)) for answer in answers if answer and answer != BLANK_NAME]
        behind, how = sum(gap <= tolerance * (1 + 1e-9) for gap in gaps), "close to"
    return f"{behind} of {counted(len(answers), 'vote')} {'is' if behind == 1 else 'are'} {how} it"
