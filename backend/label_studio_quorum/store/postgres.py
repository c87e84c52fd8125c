"""Connecting to PostgreSQL."""

import json
from typing import Any

from sqlalchemy import Engine, create_engine, make_url

# Without these, a server that has vanished holds a thread up for a quarter of an hour. The URL may set others.
_DEFAULTS = {
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
    # And the server ends the transaction of a client that has vanished, whose rows the next worker would wait for.
    "options": "-c tcp_keepalives_idle=10 -c tcp_keepalives_interval=2 -c tcp_keepalives_count=5",
    "application_name": "quorum",
    "client_encoding": "utf8",
}


def postgres_engine(address: str) -> Engine:
    url = make_url(address)
    url = url.set(drivername="postgresql+psycopg", query={**_DEFAULTS, **url.query})
    return create_engine(url, pool_pre_ping=True, max_overflow=-1, hide_parameters=True, json_serializer=_as_json)


def _as_json(value: Any) -> str:
    """A `json` column, unlike `jsonb`, keeps an escaped NUL or lone surrogate. It has no NaN, which becomes null."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))
