"""The data check has run by the time there is a study; this adds the table of columns."""

from regx.experiments.check.columns import columns_table
from regx.experiments.check.outcome import CheckOutcome
from regx.experiments.overview import overview
from regx.experiments.study import Study


def run_check(study: Study) -> CheckOutcome:
    columns = columns_table(study, study.fitter.objective(1).preparation)
    return CheckOutcome(overview=overview(study, [], 0.0), tables={"columns": columns})
