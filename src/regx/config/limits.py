"""Ceilings on what a config may ask for: far above real use, and checked before allocating."""

MAX_FILE_BYTES = 2_000_000
MAX_NESTING = 20
MAX_VALUES = 200_000  # with every alias expanded
MAX_CHARACTERS = 4_000_000  # likewise
MAX_GRID = 10_000  # alphas in one grid
MAX_MIXES = 1_000  # values of l1_ratio or gamma
MAX_SCORES = 100_000_000  # candidates times folds times repeats
MAX_DEGREE = 50
MAX_FOLDS = 10_000
MAX_REPEATS = 1_000
MAX_RESAMPLES = 10_000  # resamples, or pairs of half-samples
MAX_SHUFFLES = 1_000
MAX_SEED = 2**32 - 1  # the most that scikit-learn's splitters take
MAX_NAME_BYTES = 200
