"""How much each input moves a risk model's five-year risk: Figure S2 of Yala et al. 2021."""

import numpy as np

from mammocast.evaluation.inputs.explanations import read_saliencies
from mammocast.evaluation.results import Block, Figure, Metric, Row, Section, Table
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.evaluation.subgroups import forest_plot
from mammocast.stats.arrays import Floats
from mammocast.stats.bootstrap import Statistic

_IMAGE = "image"
_MOST_INPUTS_DRAWN = 15


def saliency_section(study: Study) -> Section | None:
    blocks: list[Block] = []
    for number, model in enumerate(study.models, 1):
        saliencies = read_saliencies(study, model)
        # Without risk factors, the image's saliency has nothing to be compared with.
        if not saliencies.keys() - {_IMAGE}:
            continue
        known = study.everyone.of(~np.isnan(list(saliencies.values())).any(axis=0))
        if not len(sample := study.everyone.where(known)):
            continue
        means = _means(sample, model.name, saliencies)
        rows: list[Row] = [*means.items()]
        caption = (
            "Saliency is the size of the gradient of the five-year risk with respect to an input. The "
            f"image's is that of its exam vector. These are means over {len(sample):,} exams."
        )
        if _IMAGE not in saliencies:
            caption += " These results lack the image's own saliency; run `predict` again to add it."
        shown = list(means.items())[:_MOST_INPUTS_DRAWN]
        plot = forest_plot(
            "", "Mean saliency", {"": [mean for _, mean in shown]}, [name for name, _ in shown], 0
        )
        about = f"The inputs that move {model.name} most, with 95% intervals."
        blocks += [
            Table(f"Mean saliency of the inputs of {model.name}", ("Input", "Mean saliency"), rows, caption),
            Figure("saliency" if number == 1 else f"saliency_{number}", about, [plot]),
        ]
    return Section("Saliency", blocks) if blocks else None


def _means(sample: Sample, model: str, saliencies: dict[str, Floats]) -> dict[str, Metric]:
    """The mean for each input, the largest first."""

    def mean_of(values: Floats) -> Statistic:
        return Statistic(lambda weights: float(values @ weights / weights.sum()), len(values), len(values))

    drawn = sample.draw({name: mean_of(sample.of(values)) for name, values in saliencies.items()})
    ordered = sorted(drawn, key=lambda name: -drawn[name].value())
    return {
        name.replace("_", " "): sample.metric(model, f"saliency_{name}", drawn[name], "significant")
        for name in ordered
    }
