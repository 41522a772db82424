"""What kind of target is fitted: its loss, its metrics and its transform."""
