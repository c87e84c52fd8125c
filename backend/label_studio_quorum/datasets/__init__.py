"""Tasks, votes and truth from files: data folders, CSV sheets and Label Studio's exports."""
