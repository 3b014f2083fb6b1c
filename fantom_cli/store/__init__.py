"""What a run leaves behind: its folder, its record, the index and MLflow."""
