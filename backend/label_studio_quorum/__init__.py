"""Quorum: a Label Studio ML backend that gets a project labelled with the fewest human votes."""

from typing import TYPE_CHECKING

from label_studio_quorum.errors import QuorumError

if TYPE_CHECKING:
    from label_studio_quorum.api import Consensus, consensus

__all__ = ["Consensus", "QuorumError", "consensus"]


def __getattr__(name: str) -> object:
    # The API brings in NumPy and scikit-learn, which `quorum --help` must not wait for.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from label_studio_quorum import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
