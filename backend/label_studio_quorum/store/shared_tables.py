"""The tables through which processes tell each other things. A change here needs a migration."""

from sqlalchemy.orm import Mapped, mapped_column

from label_studio_quorum.store.tables import Base, InProject


class SecretRow(Base):
    """Made by the first server that needs it."""

    __tablename__ = "secrets"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class PublishedRow(InProject):
    """What a project's worker last published for /predict. It can always be worked out again."""

    __tablename__ = "published"

    edition: Mapped[str]
    """New with each change, so that servers fetch `arrays` only then."""
    learned_at: Mapped[float]
    label_config: Mapped[str]
    arrays: Mapped[bytes]
    """The rest of `store.published.Published`, as NumPy's npz."""
