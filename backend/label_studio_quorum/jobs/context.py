"""What the jobs of all projects share."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from label_studio_quorum.config import Config
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.accounts import Accounts
from label_studio_quorum.label_studio.client import LabelStudio
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.locks import Lock

if TYPE_CHECKING:
    from label_studio_quorum.jobs.running.broker import Broker


@dataclass(frozen=True)
class Context:
    config: Config
    store: Store
    client: LabelStudio
    accounts: Accounts
    broker: "Broker | None" = None
    """None where one process does everything."""

    def under(self, lock: Lock) -> "Context":
        """The same, but once `lock` is lost it writes neither to the store nor to Label Studio."""
        if not self.config.database_url:
            # A lock on a file is never lost.
            return self
        client = LabelStudio(self.config.label_studio_url, self.config.api_key)
        client.http.event_hooks["request"].append(lambda request: request.method == "GET" or lock.require())
        store = self.store.under(lock)
        return replace(self, store=store, client=client, accounts=Accounts(store, client, self.config.account_api_key))


def open_context(config: Config) -> Context:
    store, broker = Store(config.data_dir, config.database_url), None
    if config.redis_url:
        # Importing Redis's client would slow down every start that does not use it.
        from label_studio_quorum.jobs.running.broker import Broker

        broker = Broker(config.redis_url, store.installation)
    client = LabelStudio(config.label_studio_url, config.api_key)
    return Context(config, store, client, Accounts(store, client, config.account_api_key), broker)


def require_place(context: Context, remedy: str = "stop it") -> Lock | None:
    """A store has one server without Redis, or else any number of processes with it: no event passes between the two.

    Returns the lone server's lock, which it must keep. `remedy` is for the second of two such servers.
    """
    store = context.store
    if context.broker:
        if store.has_only_server():
            raise QuorumError(f"a server without QUORUM_REDIS_URL uses {store.place}; set it there too, and restart it")
        return None
    if (lock := store.only_server()) is None:
        raise QuorumError(f"another process serves {store.place}; {remedy}")
    if not store.is_sqlite and store.workers():
        lock.release()
        raise QuorumError(f"`quorum worker` is running on {store.place}; set the workers' QUORUM_REDIS_URL here too")
    return lock
