"""Alembic runs this file, with the connection that `Store` opened."""

from alembic import context

from label_studio_quorum.store.tables import Base

context.configure(connection=context.config.attributes["connection"], target_metadata=Base.metadata)
context.run_migrations()
