"""The dashboard. Its pages read what the jobs have stored, and never learn or decide."""
