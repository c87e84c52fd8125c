"""The cache of feature vectors."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.tables import FeatureRow

_KEYS_A_QUERY = 500


def media_key(address: str) -> str:
    return hashlib.sha256(address.encode(errors="replace")).hexdigest()


def cached_vectors(store: Store, extractor: str, keys: Iterable[str]) -> Iterator[tuple[str, FeatureArray]]:
    wanted = list(keys)
    query = select(FeatureRow.media, FeatureRow.vector).filter_by(extractor=extractor)
    with store.session() as session:
        for start in range(0, len(wanted), _KEYS_A_QUERY):
            for key, vector in session.execute(
                query.where(FeatureRow.media.in_(wanted[start : start + _KEYS_A_QUERY]))
            ):
                yield key, np.frombuffer(vector, dtype="<f4")


def cache_vector(store: Store, extractor: str, key: str, vector: FeatureArray) -> None:
    # Another worker may store the same vector at the same moment.
    with suppress(IntegrityError), store.session() as session:
        session.merge(FeatureRow(extractor=extractor, media=key, vector=vector.astype("<f4").tobytes()))
        session.commit()
