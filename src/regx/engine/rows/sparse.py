from regx.engine.rows.slots import SlotRows

SparseRows = SlotRows  # TEMPORARY
