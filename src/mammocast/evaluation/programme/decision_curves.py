"""Decision curves for supplemental MRI (Vickers and Elkin 2006)."""

from collections.abc import Callable, Mapping

import numpy as np

from mammocast.evaluation.inputs.scores import NO_YEAR
from mammocast.evaluation.models import Model
from mammocast.evaluation.numbers import counted
from mammocast.evaluation.programme.measures import share_text
from mammocast.evaluation.programme.negative_screens import NegativeScreens
from mammocast.evaluation.results import Block, Figure, Listing, Plot, Row, Series, Table
from mammocast.evaluation.study import Study
from mammocast.stats.arrays import Flags, Floats
from mammocast.stats.capacity import benefits
from mammocast.stats.conditional_risk import conditional_risk

# The risks for each year of the horizon at which the table gives the net benefit.
_YEARLY_RISKS = (0.0025, 0.005, 0.01)
_STEPS = 60

# From the risk at which MRI is just worthwhile, the screens that are offered it.
Strategy = Callable[[float], Flags]


def _risks(study: Study, model: Model, screens: NegativeScreens) -> Floats:
    """A model's probability for the horizon. One for other years is converted at a constant hazard."""
    horizon, longest = screens.horizon, max(model.scores)
    risks = {year: screens.sample.of(values)[screens.known] for year, values in model.scores.items()}
    risks.setdefault(horizon, 1 - (1 - risks[longest]) ** (horizon / longest))
    return (
        conditional_risk(risks, horizon, study.excluded_months) if study.excluded_months else risks[horizon]
    )


def decision_blocks(study: Study, screens: NegativeScreens, rules: Mapping[str, Flags]) -> list[Block]:
    """The figures and tables of the decision curves.

    `rules` flag the same screens at every threshold, as a rule on density does.
    """
    horizon, known, rates = screens.horizon, screens.known, screens.corrected.rates
    usable = [
        model for model in study.models if NO_YEAR not in model.scores and not model.why_no_probability()
    ]
    if not usable or not screens.cancer.any():
        return [
            "There are no decision curves: they need cancers, and a model whose scores are probabilities."
        ]
    risks = {model: _risks(study, model, screens) for model in usable}
    fixed = {"everyone": np.ones(len(screens.cancer), bool)} | {
        name: flagged[known] for name, flagged in rules.items()
    }
    strategies: dict[str, Strategy] = {model.name: values.__ge__ for model, values in risks.items()}
    strategies |= {name: lambda _, flagged=flagged: flagged for name, flagged in fixed.items()}

    thresholds = [round(horizon * risk, 6) for risk in _YEARLY_RISKS]
    rows: list[Row] = []
    for name, select in strategies.items():
        means = {
            risk: rates.ratio(benefits(screens.cancer, select(risk), risk)).times(1000) for risk in thresholds
        }
        cells = [
            screens.sample.metric(
                name, f"mri_net_benefit_per_1000_at_{risk:g}", mean, "per_thousand_difference"
            )
            for risk, mean in means.items()
        ]
        rows.append((name if name not in fixed else name.capitalize(), *cells))
    caption = (
        f"MRI is offered from the {horizon}-year risk at which it is judged just worthwhile. Net benefit is "
        "the cancers reached per 1,000 negative screens, less the other MRIs weighted by the odds of that "
        "risk. Offering it to nobody scores 0. Intervals are normal, by patient."
    )
    if converted := [model.name for model in risks if horizon not in model.scores]:
        caption += (
            f" The risks of {', '.join(converted)} are converted to {counted(horizon, 'years')} at a "
            "constant hazard."
        )
    if passed_over := [model.name for model in study.models if model not in risks]:
        caption += (
            f" The scores of {', '.join(passed_over)} are not probabilities for a known span, so they have "
            "no curve."
        )
    table = Table(
        "Net benefit of MRI, per 1,000",
        ("MRI for", *(f"At a risk of {share_text(risk)}" for risk in thresholds)),
        rows,
        caption,
    )

    overall = float(np.average(screens.cancer, weights=rates.weights))
    grid = np.linspace(0, min(max(1.5 * thresholds[-1], 3 * overall), 0.6), _STEPS + 1).round(8).tolist()
    curves = {
        name: [
            1000 * float(np.average(benefits(screens.cancer, select(risk), risk), weights=rates.weights))
            for risk in grid
        ]
        for name, select in strategies.items()
    }
    series = [
        Series("dashed line" if name in fixed else "line", name, grid, curve, colour)
        for colour, (name, curve) in enumerate(curves.items())
    ]
    labels = f"{horizon}-year risk at which MRI is worthwhile", "Net benefit per 1,000"
    plot = Plot(
        "chart", "", series, *labels, x_percent=True, y_range=(-250 * overall, 1050 * overall), y_reference=0
    )
    points = [
        (name, risk, benefit)
        for name, curve in curves.items()
        for risk, benefit in zip(grid, curve, strict=True)
    ]
    return [
        table,
        Figure(
            "decision_curves",
            "Decision curves. At each risk, the highest curve is the best way to offer MRI.",
            [plot],
        ),
        Listing("decision_curves", ("strategy", "threshold_risk", "net_benefit_per_1000"), points),
    ]
