"""`regx report`: the experiments on shared fits, and the answer that they add up to."""
