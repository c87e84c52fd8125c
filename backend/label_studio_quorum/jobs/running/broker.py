"""Redis, which carries wake-up calls and RQ's jobs. Nothing in it is needed after a restart, and nothing is trusted."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from label_studio_quorum.config import without_login
from label_studio_quorum.errors import QuorumError

TIMEOUT_SECONDS = 5


class BrokerDown(QuorumError):
    """Redis did not do as it was asked."""


class Broker:
    """Every name holds the installation's, so several can share one Redis."""

    def __init__(self, url: str, installation: str) -> None:
        self.place = without_login(url)
        self.name = f"quorum-{installation}"
        try:
            self._redis = Redis.from_url(
                url,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
                health_check_interval=TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 1),
            )
            # Most options are first read when a connection is made. This one is never opened.
            pool = self._redis.connection_pool
            valid = not pool.connection_class(**pool.connection_kwargs).encoder.decode_responses
        except (ValueError, TypeError, RedisError):
            valid = False
        if not valid:
            raise QuorumError(
                "QUORUM_REDIS_URL has an option that is not valid; correct its query, and begin it with rediss:// "
                "if it has ssl_ options"
            )

    @contextmanager
    def connected(self) -> Iterator[Redis]:
        try:
            yield self._redis
        except RedisError as error:
            raise BrokerDown(
                f"cannot use Redis at {self.place} ({error}); check QUORUM_REDIS_URL, and that Redis is running"
            ) from error

    def wake(self, key: int, project_changed: bool, after: float) -> None:
        """All workers hear it, and the one that has the project acts. A queue would hand it to any of them."""
        with self.connected() as redis:
            redis.publish(self.name, json.dumps([key, project_changed, after]))

    def listeners(self) -> int:
        with self.connected() as redis:
            return int(redis.pubsub_numsub(self.name)[0][1])

    def listen(self, wake: Callable[[int, bool, float], None], on_connect: Callable[[], None]) -> None:
        """Returns only by raising. Calls may have been missed whenever `on_connect` is called."""
        with self.connected() as redis, closing(redis.pubsub()) as channel:
            channel.subscribe(self.name)
            while True:
                message = channel.get_message(timeout=TIMEOUT_SECONDS) or {}
                if message.get("type") == "subscribe":
                    on_connect()
                elif message.get("type") == "message":
                    with suppress(ValueError, TypeError, OverflowError, RecursionError):
                        key, project_changed, after = json.loads(message["data"])
                        wake(int(key), bool(project_changed), max(0.0, float(after)))
