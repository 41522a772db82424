"""The data check alone, as `regx init` shows it."""
