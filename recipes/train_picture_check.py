"""Train the network that tells breasts from implants and from other pictures. See docs/pictures.md.

python recipes/train_picture_check.py OTHERS IMAGES.csv...

OTHERS is a folder of picture files that are no mammograms. Each table lists real mammograms as picture
files, by `file_path` and `patient_id`. One patient in five is left out, to test on.
"""

import csv
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import PIL.Image
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn
from torch.nn import functional

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import View
from mammocast.exams.pixels.breast import Breast, Brightness, find_breast, thumbnail
from mammocast.exams.pixels.classifier import INPUT_PIXELS, WEIGHTS, Content, network_input
from mammocast.phantom.breast import Anatomy, render_view
from mammocast.phantom.implant import with_implant
from mammocast.phantom.other_pictures import DRAWINGS, draw_other

CHANNELS = (1, 12, 24, 32, 48)
STEPS = 5000
BATCH = {Content.BREAST: 56, Content.IMPLANT: 32, Content.OTHER: 40}
# Examples are kept larger than the network's input, since warping blurs them.
EXAMPLE_PIXELS = 80
Example = tuple[Content, Brightness]


def is_left_out(patient_id: str) -> bool:
    return zlib.crc32(patient_id.encode()) % 5 == 0


def read(path: Path) -> Brightness:
    with PIL.Image.open(path) as file:
        picture = np.asarray(file.convert("F"))
    return thumbnail((picture - picture.min()) / np.ptp(picture))


def mammograms(rng: np.random.Generator, tables: list[Path]) -> Iterator[Brightness]:
    for table in tables:
        with table.open() as file:
            rows = [row for row in csv.DictReader(file) if not is_left_out(row["patient_id"])]
        pictures = [read(table.parent / row["file_path"]) for row in rows]
        # Small sets are repeated, so that no one kind of machine sets what is usual.
        yield from pictures * max(round(500 / len(rows)), 1)
    for number in range(150):
        yield render_view(rng, Anatomy.random(rng), list(View)[number % 2], 256, None)[0]


def with_mass(rng: np.random.Generator, picture: Brightness, breast: Breast) -> Brightness:
    """A bright round mass, which is too small or too far from the chest wall to be an implant."""
    top, left, bottom, right = breast.bounds
    radius = rng.uniform(0.05, 0.24) * min(right - left, bottom - top)
    nearest = 0 if radius < 0.11 * (right - left) else 1.5 * radius
    y, x = np.indices(picture.shape, np.float32)
    x -= left + rng.uniform(nearest, 0.65 * (right - left))
    y -= top + rng.uniform(0.25, 0.75) * (bottom - top)
    mass = np.clip((1 - np.hypot(x, y * rng.uniform(0.8, 1.2)) / radius) / rng.uniform(0.03, 0.5), 0, 1)
    return picture + rng.uniform(0.5, 1) * mass * breast.mask * (1.1 * breast.dense_brightness - picture)


def varied(rng: np.random.Generator, picture: Brightness) -> Brightness:
    """Part of a picture, perhaps turned, inverted, windowed or set in black."""
    rows, columns = picture.shape
    top, left, bottom, right = rng.uniform(0, rng.choice([0.02, 0.25]), 4) * (rows, columns, rows, columns)
    part = picture[int(top) : rows - int(bottom), int(left) : columns - int(right)]
    part = np.rot90(1 - part if rng.random() < 0.2 else part, rng.choice([0, 0, 0, 1, 2, 3]))
    part = np.clip((part - rng.choice([0, rng.uniform(0, 0.4)])) * rng.uniform(1, 1.5), 0, 1)
    return thumbnail(np.pad(part, rng.integers(0, rng.choice([1, 60]), (2, 2))))


def examples(rng: np.random.Generator, others: Path, tables: list[Path]) -> Iterator[Example]:
    def example(content: Content, small: Brightness) -> Iterator[Example]:
        with suppress(UnusableImageError):
            yield content, network_input(small, find_breast(small), EXAMPLE_PIXELS)

    for small in mammograms(rng, tables):
        with suppress(UnusableImageError):
            small = small[:, ::-1] if find_breast(small).chest_wall_is_right else small
            breast = find_breast(small)
            yield Content.BREAST, network_input(small, breast, EXAMPLE_PIXELS)
            # A darker window loses the fat under the skin, and changes the outline.
            darker = np.clip(small - rng.uniform(0, 0.4) * np.median(small[breast.mask]), 0, 1)
            yield from example(
                Content.BREAST, with_mass(rng, small, breast) if rng.random() < 0.4 else darker
            )
            for _ in range(2):
                yield (
                    Content.IMPLANT,
                    network_input(
                        drawn := with_implant(rng, small, breast), find_breast(drawn), EXAMPLE_PIXELS
                    ),
                )
    for picture in map(read, sorted(others.iterdir())):
        for _ in range(70):
            yield from example(Content.OTHER, varied(rng, picture))
    for kind in list(DRAWINGS) * 300:
        yield from example(Content.OTHER, thumbnail(draw_other(rng, kind)))


def augmented(pictures: Tensor) -> Tensor:
    """Random geometry, sharpness and contrast, wide enough to stand for machines that are not in the data."""
    count = len(pictures)

    def uniform(low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1, 1).uniform_(low, high)

    signs = torch.randint(2, (count, 2, 1)) * 2 - 1
    affine = (torch.eye(2, 3) + torch.randn(count, 2, 3) * torch.tensor([[5, 1, 3], [5, 5, 3]]) / 100) * signs
    grid = functional.affine_grid(affine, [count, 1, INPUT_PIXELS, INPUT_PIXELS], align_corners=False)
    pictures = functional.grid_sample(pictures, grid, align_corners=False)
    coarse = functional.interpolate(functional.avg_pool2d(pictures, 4), scale_factor=4, mode="bilinear")
    pictures = pictures + uniform(-1.5, 1.5).clamp(min=-0.2) * (pictures - coarse)
    pictures = pictures.clamp(1e-4, 1.3) ** uniform(-0.5, 0.6).exp() * uniform(0.75, 1.15)
    return (pictures * (1 + uniform(-0.08, 0.08).relu() * torch.randn_like(pictures))).clamp(0, 1)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU())
            for before, after in pairwise(CHANNELS)
        )
        self.head = nn.Linear(2 * CHANNELS[-1], len(Content))

    def forward(self, maps: Tensor) -> Tensor:
        for layer in self.layers:
            maps = layer(maps)
        return self.head(torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1))

    def weights(self) -> dict[str, np.ndarray]:
        """As the classifier reads them: matrices of inputs by outputs, with the batch norms folded in."""
        layers = {
            str(number): nn.utils.fuse_conv_bn_eval(*layer[:2]) for number, layer in enumerate(self.layers)
        }
        tensors = {}
        for name, layer in (layers | {"head": self.head}).items():
            tensors |= {f"{name}.weight": layer.weight.flatten(1).T, f"{name}.bias": layer.bias}
        return {name: values.detach().half().contiguous().numpy() for name, values in tensors.items()}


def train(all_examples: list[Example]) -> Network:
    torch.manual_seed(0)
    pools = [
        torch.from_numpy(np.stack([picture for its, picture in all_examples if its == content]))[:, None]
        for content in BATCH
    ]
    labels = torch.tensor([content for content, count in BATCH.items() for _ in range(count)])
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS, pct_start=0.15)
    for step in range(STEPS):
        batch = [pool[torch.randint(len(pool), (n,))] for pool, n in zip(pools, BATCH.values(), strict=True)]
        loss = functional.cross_entropy(network(augmented(torch.cat(batch))), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    return network.eval()


if __name__ == "__main__":
    others, *tables = map(Path, sys.argv[1:])
    save_file(train(list(examples(np.random.default_rng(0), others, tables))).weights(), WEIGHTS)
