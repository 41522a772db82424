"""The old name of `sparse_products`."""  # TEMPORARY

from regx.engine.rows.sparse_products import BATCH_SIZE as LANES  # TEMPORARY
from regx.engine.rows.sparse_products import gram_times as squared  # TEMPORARY
from regx.engine.rows.sparse_products import single_precision, times  # TEMPORARY
from regx.engine.rows.sparse_products import transpose_times as sums  # TEMPORARY

__all__ = ["LANES", "single_precision", "squared", "sums", "times"]  # TEMPORARY
