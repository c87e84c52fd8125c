"""Where Quorum keeps its state, and on several machines also Redis and the workers."""

from collections.abc import Iterator

from label_studio_quorum.config import Config
from label_studio_quorum.doctor.findings import Finding, attempted, judged
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.store.database import NoStore, Store, existing_store
from label_studio_quorum.store.tables import ProjectRow


def check_installation(config: Config) -> tuple[list[ProjectRow], list[Finding]]:
    """Also returns the projects in the store."""
    store, finding = _open(config)
    findings = [finding]
    if config.redis_url:
        findings += attempted("Redis", _check_workers(config.redis_url, store))
    return store.projects() if store else [], findings


def _open(config: Config) -> tuple[Store | None, Finding]:
    check, place = "Database" if config.database_url else "Data folder", config.place
    try:
        return existing_store(config.data_dir, config.database_url), Finding(check, "ok", place)
    except NoStore:
        return None, Finding(check, "note", f"`quorum serve` has not run on {place}")
    except QuorumError as error:
        if isinstance(error.__cause__, PermissionError):
            return None, Finding(check, "note", f"{place} is another user's; run this as the server's user")
        return None, Finding(check, "fault", str(error))


def _check_workers(url: str, store: Store | None) -> Iterator[Finding]:
    from label_studio_quorum.jobs.running.broker import Broker

    broker = Broker(url, store.installation if store else "")
    listening = broker.listeners()
    yield Finding("Redis", "ok", f"answers at {broker.place}")
    if store:
        running, fault = store.workers(), None
        if not running:
            fault = "none is running, so no project is synced; start `quorum worker` with the same environment"
        elif listening < running:
            fault = (
                f"{running - listening} of {running} do not listen to this Redis; give all the same QUORUM_REDIS_URL"
            )
        elif (unable := running - store.workers(able=True)) > 0:
            fault = (
                f"{unable} of {running} cannot use Label Studio, and so take no work; "
                "give all the same LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY"
            )
        yield judged("Workers", fault, f"{running} running")
