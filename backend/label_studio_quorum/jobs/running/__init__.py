"""The threads and processes that run the syncs, on one machine or several."""
