"""Model selection: which models are cross-validated, and which of them wins.

It takes rows, their splits, a target and `SearchSettings`, and knows nothing of configs or files:

    trainer = Trainer(target, design, training, SearchSettings(), pool)
    selected = hold_contest(trainer).contest.selected
"""
