"""Drawing examples with balanced classes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from mammocast.detection.training.examples import Example
from mammocast.detection.training.presets import Sampling


class BalancedSampler[T]:
    """Draws a data set, then one of its classes with equal odds, then an item.

    Balance within each data set keeps the network from learning which sets hold more cancer.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        classified_items: Callable[[Example], Iterable[tuple[Hashable, T]]],
        sampling: Sampling,
    ) -> None:
        items: dict[str, dict[Hashable, list[T]]] = defaultdict(lambda: defaultdict(list))
        cancers: dict[str, int] = defaultdict(int)
        for example in examples:
            cancers[example.source.dataset] += example.is_malignant
            for label, item in classified_items(example):
                items[example.source.dataset][label].append(item)
        self._datasets = [list(classes.values()) for classes in items.values()]
        weights = np.array([max(cancers[dataset], 1) for dataset in items], float)
        weights **= sampling.dataset_exponent
        weights *= [sampling.dataset_weights.get(dataset, 1) for dataset in items]
        self._odds = weights / weights.sum()

    def __bool__(self) -> bool:
        return bool(self._datasets)

    def draw(self, rng: np.random.Generator) -> T:
        classes = self._datasets[rng.choice(len(self._datasets), p=self._odds)]
        members = classes[rng.integers(len(classes))]
        return members[rng.integers(len(members))]


def by_malignancy(example: Example) -> list[tuple[bool, Example]]:
    return [(example.is_malignant, example)]


def datasets_with_both_classes(examples: Iterable[Example]) -> set[str]:
    present = {(example.source.dataset, example.is_malignant) for example in examples}
    return {dataset for dataset, is_malignant in present if (dataset, not is_malignant) in present}
