"""Effects with intervals: contrasts of the features, estimated afresh, with sandwich errors."""
