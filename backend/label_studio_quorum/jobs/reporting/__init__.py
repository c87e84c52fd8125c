"""What others read of a project: its status, figures, predictions and exports."""
