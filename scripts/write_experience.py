"""Give a shipped model what a run of its config would remember of its training, with no new training.

Run it after a change to a finder, or to what a model remembers. A model of real events needs its files:
`python scripts/write_experience.py velo-triplet data.train=FOLDER`.
"""

import argparse
import tempfile
from pathlib import Path

from trackfpga import load_config, load_model
from trackfpga.nn.experience import Experience
from trackfpga.nn.model import SHIPPED, store_experience
from trackfpga.workflow import steps

CONFIGS = Path(__file__).parents[1] / "configs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    parser.add_argument(
        "--other-events", action="store_true", help="they are like those of its training, but not the same"
    )
    arguments = parser.parse_args()
    config = load_config(CONFIGS / f"{arguments.model}.yaml", arguments.settings)
    with tempfile.TemporaryDirectory() as folder:
        steps.gather_hits(config, Path(folder))
        experience = steps.with_experience(config, load_model(arguments.model), Path(folder)).experience
    if arguments.other_events:
        experience = Experience(usual=experience.usual)
    store_experience(SHIPPED / arguments.model, experience)
    print(experience.usual)


if __name__ == "__main__":
    main()
