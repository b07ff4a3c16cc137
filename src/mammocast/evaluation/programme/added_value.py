"""What each model adds to a clinical model, cross-validated by patient."""

import re

from mammocast.evaluation.models import Model, named_model
from mammocast.evaluation.numbers import counted
from mammocast.evaluation.results import Row, Section, Table
from mammocast.evaluation.sample import attempt
from mammocast.evaluation.study import Study
from mammocast.stats.added_value import FOLDS, added_value
from mammocast.stats.risk_labels import HORIZON_YEARS

_CLINICAL_NAME = re.compile(r"(clinical|gail|bcrat|tc|tyrer|ibis|bcsc|boadicea|canrisk)(?![a-z])", re.I)


def clinical_model(study: Study) -> Model | None:
    """The one that was named, or else the first that has the name of a well-known clinical model."""
    if study.options.clinical is not None:
        return named_model(study.models, study.options.clinical, "clinical")
    return next((model for model in study.models if _CLINICAL_NAME.match(model.name)), None)


def added_value_section(study: Study) -> Section | None:
    clinical = clinical_model(study)
    others = [model for model in study.models if model is not clinical]
    if clinical is None or not others:
        return None
    # The longest horizon that some exams without cancer have reached.
    samples = {year: study.within(study.everyone, year) for year in range(HORIZON_YEARS, 0, -1)}
    year = next((year for year, sample in samples.items() if not sample.cancer.all()), HORIZON_YEARS)
    sample, rows, findings = samples[year], list[Row](), list[str]()
    span, suffix = (f"{year}-year ", f"_{year}y") if study.truth.labels else ("", "")
    for model in others:
        scores = sample.of(clinical.at(year)), sample.of(model.at(year))
        result = attempt(added_value, sample.cancer, *scores, **sample.clustering, seed=sample.seed)
        alone, combined, gain, odds = (
            (result,) * 4
            if isinstance(result, str)
            else (result.clinical_auc, result.combined_auc, result.gain, result.odds_ratio)
        )
        name = f"{clinical.name} plus {model.name}"
        cells = (
            sample.metric(name, f"clinical_auc{suffix}", alone),
            sample.metric(name, f"combined_auc{suffix}", combined),
            sample.metric(name, f"added_auc{suffix}", gain, "difference"),
            sample.metric(name, f"adjusted_odds_ratio{suffix}", odds, "ratio"),
            sample.p_value(name, f"adjusted_odds_ratio{suffix}_p", odds),
        )
        rows.append((model.name, *cells))
        if cells[2].value is not None and not findings:
            findings.append(
                f"Adding {model.name} to {clinical.name} changes the cross-validated {span}AUC by "
                f"{cells[2].text}, to {cells[1].text_parts[0]}."
            )
    header = (
        "Added model",
        f"{span}AUC of {clinical.name}",
        f"{span}AUC of both",
        "Gain",
        "Odds ratio per SD",
        "P",
    )
    caption = (
        "A logistic model combines the two scores, with probabilities as log odds. Patients are dealt into "
        f"{FOLDS} folds, and each is scored by a fit to the other folds. The AUCs have DeLong's intervals, "
        "by patient. The odds ratio is for one standard deviation of the added score at the same clinical "
        "risk, and P tests it."
    )
    if study.truth.labels:
        caption += (
            f" These are the exams with a cancer within {counted(year, 'years')}, or followed for that long."
        )
    return Section(
        "Added value",
        [Table(f"What each model adds to {clinical.name}", header, rows, caption)],
        findings,
        tripod=("23a",),
    )
