"""A result's tables as people read them: short, rounded, and the same on every medium."""

from regx.output.views.base import (
    View,
    blend_text,
    cell,
    digits,
    model_label,
    percent,
    signed_percent,
    view,
)
from regx.output.views.cv import coefficients_view, cross_check_view, cv_sentences, models_view
from regx.output.views.data import columns_view, fix_label, rows_sentence
from regx.output.views.paths import events_view, paths_view, test_scores_view
from regx.output.views.trust import (
    injection_view,
    order_view,
    redundancy_view,
    resamples_view,
    stability_view,
    strongest_groups,
)

__all__ = [
    "View",
    "blend_text",
    "cell",
    "coefficients_view",
    "columns_view",
    "cross_check_view",
    "cv_sentences",
    "digits",
    "events_view",
    "fix_label",
    "injection_view",
    "model_label",
    "models_view",
    "order_view",
    "paths_view",
    "percent",
    "redundancy_view",
    "resamples_view",
    "rows_sentence",
    "signed_percent",
    "stability_view",
    "strongest_groups",
    "test_scores_view",
    "view",
]
