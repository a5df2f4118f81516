"""A sweep beside the same settings run to their end, one after another, through `run_recbole`."""

import json
import tempfile
from pathlib import Path

from common import command, data_flags, dataset_parser, run_recbole


def main():
    parser = dataset_parser(__doc__, "ml-100k")
    parser.add_argument("--trials", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        words = [*data_flags(arguments), f"--trials={arguments.trials}", f"--output={folder}"]
        swept, _ = command("recbole-pane", "tune", *words)
        trials = json.loads(Path(folder, "sweep.json").read_text())["trials"]
        print(Path(folder, "trials.csv").read_text(), flush=True)
    in_turn = 0
    for trial in trials:
        flags = [f"--{name}={value}" for name, value in trial["settings"].items()]
        seconds, *_ = run_recbole(arguments, *flags)
        in_turn += seconds
    print(f"sweep {swept:.1f} s, one after another {in_turn:.1f} s: {swept / in_turn:.0%}")


if __name__ == "__main__":
    main()
