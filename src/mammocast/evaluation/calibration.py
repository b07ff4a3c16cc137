"""Whether scores that claim to be probabilities agree with the cancers observed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from mammocast.evaluation.design import why_rates_are_biased
from mammocast.evaluation.inputs.scores import NO_YEAR
from mammocast.evaluation.models import Model
from mammocast.evaluation.numbers import Style
from mammocast.evaluation.results import (
    Block,
    Figure,
    Listing,
    Metric,
    Plot,
    Row,
    Section,
    Series,
    Table,
    noted,
)
from mammocast.evaluation.sample import Result, Sample, attempt
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Floats
from mammocast.stats.bootstrap import Resampled, Statistic
from mammocast.stats.calibration import (
    CalibrationBin,
    brier_statistic,
    calibration_curve,
    observed_over_expected_statistic,
    observed_risk_statistic,
)
from mammocast.stats.calibration_line import calibration_line
from mammocast.stats.conditional_risk import conditional_risk

_HEADINGS = ("Mean predicted", "Observed", "Observed / expected", "Slope", "Intercept", "Brier score")
_BIN_COLUMNS = (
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
_MOST_BINS, _CANCERS_PER_BIN = 10, 10
_WHOLE_YEARS_NOTE = "times are whole years, which overstates observed risk"

# A model, the year that its risk is for, and the name of a metric.
_Key = tuple[Model, int, str]


def expected_risks(study: Study, sample: Sample, model: Model, year: int) -> Floats | str:
    """The chance of cancer by then that the model gives these exams, or the reason why it gives none.

    Where early cancers were left out, it is the chance given that there was none in those months.
    """
    if reason := model.why_no_probability() or why_rates_are_biased(study):
        return reason
    if study.truth.labels and year not in model.scores.keys() - {NO_YEAR}:
        if NO_YEAR in model.scores:
            return "the years that its score covers are not known; name a five-year risk as in tc_risk_5y"
        return f"it has no {year}-year risk"
    if not study.excluded_months:
        return sample.of(model.at(year))
    by_year = {known: sample.of(risks) for known, risks in model.scores.items()}
    return attempt(conditional_risk, by_year, year, study.excluded_months)


def _horizon(year: int) -> int:
    return 1 if year == NO_YEAR else year


def _named(
    study: Study, sample: Sample, model: Model, year: int, name: str, result: Result, style: Style
) -> Metric:
    """Name a metric for its year, and note where whole years bias it."""
    suffix = f"_{year}y" if study.truth.labels and year != NO_YEAR else ""
    metric = sample.metric(model.name, name + suffix, result, style)
    is_biased = study.truth.has_whole_years and metric.low is not None
    return noted(metric, _WHOLE_YEARS_NOTE if is_biased else "")


def ratio_statistic(study: Study, sample: Sample, model: Model, year: int) -> Statistic | str:
    """Observed over expected cancers by that year, or the reason why the model expects no number."""
    risks = expected_risks(study, sample, model, year)
    if isinstance(risks, str):
        return risks
    return observed_over_expected_statistic(study.follow_up(sample), risks, _horizon(year))


def ratio_metric(study: Study, sample: Sample, model: Model, year: int, result: Result) -> Metric:
    return _named(study, sample, model, year, "observed_over_expected", result, "ratio")


def calibration_section(study: Study) -> Section:
    sample, rows, plots, bins, findings = study.everyone, list[Row](), list[Plot](), [], list[str]()
    drawn = sample.draw(dict(_statistics(study)))
    for colour, model in enumerate(study.models):
        last = max(model.scores)
        if isinstance(risks := expected_risks(study, sample, model, last), str):
            rows.append((model.name, "", "", ratio_metric(study, sample, model, last, risks), "", "", ""))
            continue
        by_year = {year: _metrics(study, model, year, drawn) for year in model.scores}
        rows += [(model.name,)] if last else []
        rows += [(f"{year}-year" if year else model.name, *metrics) for year, metrics in by_year.items()]
        findings += _finding(model, last, by_year[last]) if not findings else ()
        count = min(_MOST_BINS, max(3, sample.cancers // _CANCERS_PER_BIN))
        curve = calibration_curve(
            study.follow_up(sample), risks, _horizon(last), bins=count, **sample.resampling
        )
        bins += [(model.name, last or None, *_bin_cells(quantile)) for quantile in curve]
        plots += _plot(model, last, curve, colour)
    blocks: list[Block] = [Table("Calibration", ("Model", *_HEADINGS), rows, _caption(study) if bins else "")]
    if plots:
        about = "Observed against predicted, in quantiles of the prediction, with 95% intervals."
        blocks += [Figure("calibration", about, plots), Listing("calibration_bins", _BIN_COLUMNS, bins)]
    return Section("Calibration", blocks, findings, ["23a"] * bool(bins))


def _caption(study: Study) -> str:
    sentences = [
        "A calibrated model has an observed over expected of 1, a slope of 1 and an intercept of 0. A "
        "ratio above 1 means that it predicts too few cancers, and a slope below 1 that its risks are too "
        "extreme. The slope and intercept are on the scale of log odds, with intervals from the sandwich "
        "variance by patient."
    ]
    if study.truth.labels:
        sentences.append(
            "Observed risk is Kaplan-Meier's, and the other measures are weighted for censoring."
        )
    if study.excluded_months:
        sentences.append(
            f"Predicted risks are conditional on no cancer in the first {study.excluded_months:g} months."
        )
    if study.options.endpoint == "invasive":
        sentences.append(
            "Only invasive cancers are observed, so a model that predicts all cancers expects too many."
        )
    if study.outcomes.design.kind is None:
        sentences.append("These figures hold only for consecutive exams, or for a sample with its weights.")
    return " ".join(sentences)


def _statistics(study: Study) -> Iterator[tuple[_Key, Statistic]]:
    follow_up = study.follow_up(study.everyone)
    for model in study.models:
        for year in model.scores:
            if not isinstance(risks := expected_risks(study, study.everyone, model, year), str):
                cases = follow_up, risks, _horizon(year)
                yield (model, year, "observed_risk"), observed_risk_statistic(follow_up, _horizon(year))
                yield (model, year, "observed_over_expected"), observed_over_expected_statistic(*cases)
                yield (model, year, "brier"), brier_statistic(*cases)


def _metrics(study: Study, model: Model, year: int, drawn: Mapping[_Key, Resampled]) -> list[Metric]:
    """The cells under `_HEADINGS`."""
    sample, horizon = study.everyone, _horizon(year)
    follow_up, risks = study.follow_up(sample), expected_risks(study, sample, model, year)
    if study.truth.labels:
        sample = replace(sample, cancer=study.labels(sample).cancer_within(year))
    styles: dict[str, Style] = {
        **{"mean_predicted": "percent", "observed_risk": "percent", "observed_over_expected": "ratio"},
        **{"calibration_slope": "ratio", "calibration_intercept": "ratio", "brier": "significant"},
    }
    results: dict[str, Result] = dict.fromkeys(styles, risks) if isinstance(risks, str) else {}
    if not isinstance(risks, str):
        line = attempt(calibration_line, follow_up, risks, horizon, **sample.clustering)
        results = {
            "mean_predicted": sample.mean(risks),
            "calibration_slope": line if isinstance(line, str) else line.slope,
            "calibration_intercept": line if isinstance(line, str) else line.intercept,
            **{name: drawn[model, year, name] for name in styles if (model, year, name) in drawn},
        }
    return [_named(study, sample, model, year, name, results[name], style) for name, style in styles.items()]


def _finding(model: Model, year: int, metrics: list[Metric]) -> Iterator[str]:
    _, _, ratio, slope, _, _ = metrics
    if ratio.value is not None and slope.value is not None:
        when = f" at {year} years" if year > 1 else ""
        yield (
            f"Observed over expected cancers{when} was {ratio.text} for {model.name}, with a calibration "
            f"slope of {slope.text}."
        )


def _plot(model: Model, year: int, curve: tuple[CalibrationBin, ...], colour: int) -> Iterator[Plot]:
    if shown := [(quantile.mean_risk, quantile.observed) for quantile in curve if quantile.observed]:
        x, y = [risk for risk, _ in shown], [seen.value for _, seen in shown]
        series = Series("points", "", x, y, colour, y_intervals=[(seen.low, seen.high) for _, seen in shown])
        risk = f"{year}-year risk" if year else "probability of cancer"
        yield Plot("calibration", model.name, [series], f"Predicted {risk}", f"Observed {risk}")


def _bin_cells(quantile: CalibrationBin) -> tuple[object, ...]:
    seen = quantile.observed
    observed = (seen.value, seen.low, seen.high) if seen else (None,) * 3
    return (
        quantile.n,
        quantile.lowest_risk,
        quantile.highest_risk,
        quantile.mean_risk,
        *observed,
        quantile.undefined_reason,
    )
