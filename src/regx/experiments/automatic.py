from regx.experiments.contest import Contest  # TEMPORARY: the whole file
from regx.experiments.study import Study


def hold_contest(study: Study) -> Contest:
    return Contest(**vars(study.after_contest()))
