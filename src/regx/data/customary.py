from regx.recipe.placeholders import FAR_WIDTHS, as_typed, is_customary  # TEMPORARY

__all__ = ["FAR_WIDTHS", "as_typed", "is_customary"]  # TEMPORARY
