"""Whether scores that claim to be probabilities agree with the cancers observed."""

from dataclasses import replace

from mammocast.evaluation.inputs.scores import NO_YEAR
from mammocast.evaluation.models import Model
from mammocast.evaluation.results import (
    Block,
    Figure,
    Listing,
    Metric,
    Plot,
    Row,
    Section,
    Series,
    Style,
    Table,
    noted,
)
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.calibration import (
    CalibrationBin,
    brier_statistic,
    calibration_curve,
    observed_over_expected_statistic,
    observed_risk_statistic,
)

_HEADINGS = ("Mean predicted", "Observed", "Observed / expected", "Brier score")
_STYLES: dict[str, Style] = {
    "observed_risk": "percent",
    "observed_over_expected": "decimal",
    "brier": "significant",
}
_MOST_BINS, _CANCERS_PER_BIN = 10, 10
_WHOLE_YEARS_NOTE = "times are whole years, which overstates observed risk"


def why_not_calibrated(study: Study, model: Model, year: int) -> str:
    """Why the score for that year is no probability of cancer by then, if it is not."""
    if study.truth.labels and (year == NO_YEAR or year not in model.scores):
        return "the span of its score is not known; name a five-year risk as in name_risk_5y"
    return model.why_no_probability()


def _horizon(year: int) -> int:
    return 1 if year == NO_YEAR else year


def _suffix(study: Study, year: int) -> str:
    return f"_{year}y" if study.truth.labels and year != NO_YEAR else ""


def _cautioned(study: Study, metric: Metric) -> Metric:
    return noted(
        metric, _WHOLE_YEARS_NOTE if study.truth.has_whole_years and metric.value is not None else ""
    )


def observed_over_expected(study: Study, sample: Sample, model: Model, year: int) -> Metric:
    statistic = why_not_calibrated(study, model, year) or observed_over_expected_statistic(
        study.follow_up(sample), sample.of(model.at(year)), _horizon(year)
    )
    return _cautioned(
        study, sample.measure(model.name, f"observed_over_expected{_suffix(study, year)}", statistic)
    )


def calibration_section(study: Study) -> Section:
    rows: list[Row] = []
    plots, bins = [], []
    for colour, model in enumerate(study.models):
        last = max(model.scores)
        if why_not_calibrated(study, model, last):
            rows.append(
                (model.name, "", "", "", observed_over_expected(study, study.everyone, model, last), "")
            )
            continue
        rows += [_row(study, model, year) for year in model.scores]
        curve = _curve(study, model, last)
        bins += [(model.name, last or None, *_bin_cells(one)) for one in curve]
        if shown := [(one.mean_risk, one.observed) for one in curve if one.observed]:
            x, y = [risk for risk, _ in shown], [seen.value for _, seen in shown]
            series = Series(
                "points", "", x, y, colour, y_intervals=[(seen.low, seen.high) for _, seen in shown]
            )
            risk = f"{last}-year risk" if last else "probability of cancer"
            plots.append(Plot("calibration", model.name, [series], f"Predicted {risk}", f"Observed {risk}"))
    caption = (
        "Above 1, a model predicts too few cancers. These figures hold only for a consecutive or "
        "random sample: added cancers, or controls chosen by their outcome, raise the observed risk."
    )
    if study.truth.labels:
        caption += " Observed risk is Kaplan-Meier's, and the Brier score is weighted for censoring."
    blocks: list[Block] = [Table("Calibration", ("Model", "", *_HEADINGS), rows, caption)]
    if plots:
        header = (
            "model",
            "years",
            "n",
            "lowest",
            "highest",
            "mean_predicted",
            "observed",
            "low",
            "high",
            "note",
        )
        about = "Observed against predicted, in quantiles of the prediction, with 95% intervals."
        blocks += [Figure("calibration", about, plots), Listing("calibration_bins", header, bins)]
    return Section("Calibration", blocks)


def _row(study: Study, model: Model, year: int) -> Row:
    sample, suffix = study.everyone, _suffix(study, year)
    follow_up, risks, horizon = study.follow_up(sample), sample.of(model.at(year)), _horizon(year)
    if study.truth.labels:
        sample = replace(sample, cancer=study.labels(sample).cancer_within(year))
    statistics: dict[str, Statistic] = {
        "observed_risk": observed_risk_statistic(follow_up, horizon),
        "observed_over_expected": observed_over_expected_statistic(follow_up, risks, horizon),
        "brier": brier_statistic(follow_up, risks, horizon),
    }
    return (
        model.name,
        f"{year}-year" if year else "",
        sample.metric(model.name, f"mean_predicted{suffix}", float(risks.mean()), "percent"),
        *(
            _cautioned(study, sample.metric(model.name, name + suffix, drawn, _STYLES[name]))
            for name, drawn in sample.draw(statistics).items()
        ),
    )


def _curve(study: Study, model: Model, year: int) -> tuple[CalibrationBin, ...]:
    sample = study.everyone
    bins = min(_MOST_BINS, max(3, sample.cancers // _CANCERS_PER_BIN))
    risks = sample.of(model.at(year))
    return calibration_curve(study.follow_up(sample), risks, _horizon(year), bins=bins, **sample.resampling)


def _bin_cells(one: CalibrationBin) -> tuple[object, ...]:
    seen = (one.observed.value, one.observed.low, one.observed.high) if one.observed else (None,) * 3
    return one.n, one.lowest_risk, one.highest_risk, one.mean_risk, *seen, one.undefined_reason
