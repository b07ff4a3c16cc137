"""Put the 2D networks of several detectors into one folder, as a start for `train detector --init`.

python recipes/join_detectors.py MODEL... OUT

The card has no accuracy or operating point, since the members' do not hold for the whole.
"""

import sys
from pathlib import Path

from mammocast.detection.committee import Committee
from mammocast.detection.settings import Role
from mammocast.nn.folder import read_card, save_model

*folders, out = map(Path, sys.argv[1:])
parts = [Committee.load(folder, read_card(folder)) for folder in folders]
networks = [network for part in parts for network in part.members(Role.TWO_D)]
joined = Committee.of(parts[0].assembly.network, {Role.TWO_D: networks}, parts[0].assembly.msp_threshold)
changes = {
    "name": out.name,
    "architecture": joined.assembly.model_dump(mode="json"),
    "accuracy": (),
    "operating_points": {},
}
# The last round's card says all this of the same images.
changes |= {"limitations": (), "training_data": "the same images.", "licence": "the same."}
save_model(out, read_card(folders[0]).model_copy(update=changes), joined.state_dict())
