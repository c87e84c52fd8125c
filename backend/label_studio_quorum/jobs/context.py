"""What the jobs of all projects share."""

from dataclasses import dataclass

from label_studio_quorum.config import Config
from label_studio_quorum.jobs.accounts import Accounts
from label_studio_quorum.label_studio.client import LabelStudio
from label_studio_quorum.store.database import Store


@dataclass(frozen=True)
class Context:
    config: Config
    store: Store
    client: LabelStudio
    accounts: Accounts


def open_context(config: Config) -> Context:
    store = Store(config.data_dir)
    client = LabelStudio(config.label_studio_url, config.api_key)
    return Context(config, store, client, Accounts(store, client, config.account_api_key))
