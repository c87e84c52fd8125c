"""Quorum's own state: SQLAlchemy tables under Alembic migrations."""
