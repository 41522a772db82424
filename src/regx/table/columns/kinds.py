"""Tell from the evidence whether a column holds numbers, dates or text, and in what notation."""

from regx.table.columns.evidence import ColumnEvidence, ColumnRules
from regx.table.table import Kind

# With this many different amounts, a few other cells are mistakes and not further labels.
_MANY_AMOUNTS = 10
_BAD_CELL_SHARE = 0.1
# A scale such as 0, 1, 2, 3+ has at most this many numbers, so little is lost by their being
# levels. Its other steps have this many rows each, on average. Beside a plain word, all steps
# need more.
_MAX_STEPS = 20
_ROWS_PER_STEP = 3
_ROWS_PER_WORD = 10
# Codes are no slips if there are this many different ones, and they are this share of the values.
_MIN_CODES = 5
_CODE_SHARE = 0.1


def kind_of(evidence: ColumnEvidence, rules: ColumnRules) -> Kind:
    """Decide whether a column holds numbers, dates, text or nothing.

    Words make a column text if its numbers are labels like them, or if they outnumber its numbers
    and those are not varied.
    """
    filled = evidence.filled
    if rules.want in ("text", "code"):
        return "text" if filled or evidence.markers else "empty"
    if not filled:
        return "empty"
    if rules.want == "date":
        return "date"
    if rules.want == "number" or rules.notation != "plain":
        return "number"
    if evidence.zero_padded:
        return "text"
    if rules.coerce and (evidence.numbers or evidence.dates):
        return "date" if evidence.dates > evidence.numbers else "number"
    if 2 * evidence.dates >= filled:
        return "date"
    if _numbers_are_labels(evidence):
        return "text"
    varied = evidence.distinct_numbers >= max(5, 2 * evidence.distinct_words)
    return "number" if 2 * evidence.numbers >= filled or varied else "text"


def _numbers_are_labels(evidence: ColumnEvidence) -> bool:
    """Whether a mix of numbers and words is a category, not a number column with typing errors.

    Such words recur as the steps of a short scale, or are many different codes.
    """
    has_unit = any(evidence.examples("unit"))
    if has_unit or not evidence.words:
        return False
    rows_per_word = evidence.words / evidence.distinct_words
    if evidence.numbered_words == evidence.words:
        recur = rows_per_word >= _ROWS_PER_STEP
    else:
        rows_per_number = evidence.numbers / max(evidence.distinct_numbers, 1)
        recur = min(rows_per_word, rows_per_number) >= _ROWS_PER_WORD
    if evidence.distinct_numbers <= _MAX_STEPS and recur:
        return True
    values = evidence.distinct_numbers + evidence.distinct_words
    are_codes = evidence.distinct_codes >= max(_MIN_CODES, _CODE_SHARE * values)
    return are_codes and not evidence.fractional


def with_notation(rules: ColumnRules, evidence: ColumnEvidence) -> ColumnRules:
    """Return the rules, set to read durations or a shared unit if the column's words are such."""
    filled = evidence.filled
    must_be_numbers = rules.want == "number" or rules.coerce

    def are_enough(cells: int, distinct: int) -> bool:
        if must_be_numbers:
            return 2 * cells >= filled and cells > 0
        few_bad_cells = distinct >= _MANY_AMOUNTS and filled - cells <= _BAD_CELL_SHARE * filled
        return cells == filled or few_bad_cells

    if evidence.clear_durations and are_enough(evidence.durations, evidence.distinct_durations):
        return rules._replace(notation="duration")
    suffixes = evidence.suffixes
    unit, cells = suffixes.commonest_unit()
    is_shared = cells == suffixes.cells.total() and not suffixes.like_labels(unit)
    if cells and (is_shared or must_be_numbers) and are_enough(cells, suffixes.distinct):
        return rules._replace(notation="suffixed", unit=unit)
    return rules
