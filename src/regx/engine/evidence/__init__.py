"""Learning an additive model's tables, and a penalty for each, by marginal likelihood."""
