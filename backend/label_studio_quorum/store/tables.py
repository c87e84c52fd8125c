"""The tables. A change here needs a migration in migrations/versions."""

from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, mapped_column


class Base(MappedAsDataclass, DeclarativeBase, kw_only=True, eq=False, repr=False):
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        dict[str, Any]: JSON,
        list[dict[str, Any]]: JSON,
    }


class Installation(Base):
    """One row. The name is part of every prediction version, which is how Label Studio's list points back here."""

    __tablename__ = "installation"

    name: Mapped[str] = mapped_column(primary_key=True)


class Account(Base):
    """Quorum's own account. It is filed by address so that another server never learns its secrets from it."""

    __tablename__ = "accounts"

    url: Mapped[str] = mapped_column(primary_key=True)
    email: Mapped[str]
    password: Mapped[str]
    token: Mapped[str | None] = mapped_column(default=None)


class SuppliedAccount(Base):
    """An account that the operator has given for final labels. Its labels stay Quorum's when it no longer is."""

    __tablename__ = "supplied_accounts"

    url: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)


class ProjectRow(Base):
    __tablename__ = "projects"
    __table_args__ = (UniqueConstraint("id", "created_at", name="one_row_a_project"),)

    key: Mapped[int] = mapped_column(primary_key=True, init=False)
    id: Mapped[int]
    created_at: Mapped[str]
    secret: Mapped[str]
    stage: Mapped[str] = mapped_column(default="watching")
    """`watching` (nothing written yet), `running`, `detaching` or `detached`."""
    started: Mapped[float] = mapped_column(default=0.0)
    title: Mapped[str] = mapped_column(default="")
    label_config: Mapped[str] = mapped_column(default="")
    """The last one that Quorum could serve."""
    settings: Mapped[dict[str, Any]] = mapped_column(default_factory=dict)
    """The last ones that were valid."""
    settings_before: Mapped[dict[str, Any]] = mapped_column(default_factory=dict)
    """The team's own Label Studio settings, for `detach`."""
    read_at: Mapped[float | None] = mapped_column(default=None)
    """Changes up to this time, on Label Studio's clock, are in the tables below."""
    report: Mapped[dict[str, Any]] = mapped_column(default_factory=dict)


class InProject(Base):
    __abstract__ = True

    project: Mapped[int] = mapped_column(ForeignKey("projects.key"), primary_key=True, sort_order=-1)


class QuestionRow(InProject):
    __tablename__ = "questions"

    name: Mapped[str] = mapped_column(primary_key=True)
    state: Mapped[str] = mapped_column(default="{}")
    """The core's `State`, as JSON."""
    since: Mapped[float] = mapped_column(default=0.0)
    """When it was added to a running project. Earlier annotations did not leave it blank: they never saw it."""
    closed_before: Mapped[list[int]] = mapped_column(JSON, default_factory=list)
    """The tasks that were closed by then."""


class TaskRow(InProject):
    __tablename__ = "tasks"
    __table_args__ = (Index("tasks_by_id", "project", "id"),)

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[int] = mapped_column(BigInteger)
    created_at: Mapped[str]
    deleted: Mapped[bool] = mapped_column(default=False)

    # As last read from Label Studio.
    updated_at: Mapped[str] = mapped_column(default="")
    data: Mapped[dict[str, Any]] = mapped_column(default_factory=dict)
    overlap: Mapped[int] = mapped_column(default=1)
    is_labeled: Mapped[bool] = mapped_column(default=False)
    authors: Mapped[int] = mapped_column(default=0)
    """People with an annotation. Label Studio closes a task when its authors reach `overlap`."""
    slots: Mapped[int] = mapped_column(default=0)
    """People's annotations, without ground truth. It stops serving a task when these and the locks reach `overlap`."""
    finals: Mapped[list[dict[str, Any]]] = mapped_column(default_factory=list)
    """Final labels, each with `id`, `author` and `answers`, which are as below."""
    edits: Mapped[list[dict[str, Any]]] = mapped_column(default_factory=list)
    """Final labels that a person has edited and that are not yet in their name, each with `id` and `editor`."""
    noted: Mapped[bool] = mapped_column(default=False)
    """Someone has written in a free-text field."""

    # As it was before Quorum wrote anything.
    overlap_before: Mapped[int | None] = mapped_column(default=None)
    finished_before: Mapped[bool] = mapped_column(default=False)

    # As last decided.
    source: Mapped[str] = mapped_column(default="guess")
    """The least firm of its questions'."""
    answers: Mapped[dict[str, Any]] = mapped_column(default_factory=dict)
    """The source and the label of each question that is settled, by its name."""
    audited: Mapped[bool] = mapped_column(default=False)
    reopened: Mapped[bool] = mapped_column(default=False)
    """Finished before connecting, and opened again by `review_existing`."""


class AnnotatorRow(InProject):
    __tablename__ = "annotators"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[int]
    email: Mapped[str]


class VoteRow(Base):
    __tablename__ = "votes"
    __table_args__ = (Index("votes_by_task", "project", "task"),)

    key: Mapped[int] = mapped_column(primary_key=True, init=False)
    project: Mapped[int] = mapped_column(ForeignKey("projects.key"), index=True)
    task: Mapped[int]
    question: Mapped[str]
    annotator: Mapped[int]
    kind: Mapped[str]
    """The type of `value`: `choice`, `choices`, `number` or `blank`; `skip` or `empty` where there is no value."""
    value: Mapped[Any] = mapped_column(JSON, nullable=True)
    time: Mapped[float]
    purpose: Mapped[str]
    annotation: Mapped[int] = mapped_column(BigInteger)
    check: Mapped[str | None] = mapped_column(default=None)
    """The key of the check whose copy was answered. Such a vote outlives the copy, and is then only here."""
    ground_truth: Mapped[bool] = mapped_column(default=False)
    prefilled: Mapped[bool] = mapped_column(default=False)
    lead_time: Mapped[float | None] = mapped_column(default=None)


class CheckRow(InProject):
    __tablename__ = "checks"

    key: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int | None]
    """The core's `Check.number`. None for a copy that was found in Label Studio with no record here."""
    task: Mapped[int]
    annotator: Mapped[int | None]
    purpose: Mapped[str]
    time: Mapped[float]
    over: Mapped[bool] = mapped_column(default=False)
    held_since: Mapped[float | None] = mapped_column(default=None)
    """When it was withdrawn unanswered, if it may by then have been on its annotator's screen."""

    # The copy, while it exists.
    id: Mapped[int | None] = mapped_column(BigInteger, default=None)
    created_at: Mapped[str] = mapped_column(default="")
    updated_at: Mapped[str] = mapped_column(default="")
    overlap: Mapped[int] = mapped_column(default=1)
    is_labeled: Mapped[bool] = mapped_column(default=False)


class DecisionRow(Base):
    """A change of the source or the final label of one of a task's questions. `guess` is a reopening."""

    __tablename__ = "decisions"
    __table_args__ = (Index("decisions_by_task", "project", "task"),)

    key: Mapped[int] = mapped_column(primary_key=True, init=False)
    project: Mapped[int] = mapped_column(ForeignKey("projects.key"))
    task: Mapped[int]
    question: Mapped[str]
    time: Mapped[float]
    source: Mapped[str]
    label: Mapped[str | None]
    confidence: Mapped[float]
    votes: Mapped[int]


class CheckpointRow(InProject):
    """An `insight.history.Checkpoint`."""

    __tablename__ = "checkpoints"

    question: Mapped[str] = mapped_column(primary_key=True)
    votes: Mapped[int] = mapped_column(primary_key=True)
    trust: Mapped[list[dict[str, Any]]]
    labels: Mapped[list[str]] = mapped_column(JSON)
    guesses: Mapped[bytes]


class FindingsRow(InProject):
    """What the dashboard shows, as last worked out. It can always be worked out again."""

    __tablename__ = "findings"

    question: Mapped[str] = mapped_column(primary_key=True)
    figures: Mapped[str]
    """`insight.findings.Findings`, as JSON."""
    tasks: Mapped[bytes]
    """`insight.tasks.TaskTable`, as NumPy's npz."""


class LengthRow(InProject):
    """How long a task's clip plays. Only a sample of the clips is measured."""

    __tablename__ = "lengths"

    task: Mapped[int] = mapped_column(primary_key=True)
    seconds: Mapped[float]


class FeatureRow(Base):
    """Shared by all projects, so that a clip is computed once."""

    __tablename__ = "features"

    extractor: Mapped[str] = mapped_column(primary_key=True)
    media: Mapped[str] = mapped_column(primary_key=True)
    """The SHA-256 of the clip's address, which may hold a signature or a whole data URI."""
    vector: Mapped[bytes]
    """Little-endian float32."""
