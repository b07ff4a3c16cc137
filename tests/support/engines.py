import torch

from mammocast.nn.inference.engine import Engine

FAST, PLAIN = Engine(torch.device("cpu")), Engine(torch.device("cpu"), plain=True)
