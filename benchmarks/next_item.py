"""Leave-one-out by time over all items, as in the SASRec papers, with `run_recbole`'s defaults."""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd
from common import command, print_figures

LEAVE_ONE_OUT = "--eval_args={split: {LS: valid_and_test}, order: TO}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a CSV file with the columns user, item and time")
    path = parser.parse_args().file.absolute()
    with tempfile.TemporaryDirectory() as folder:
        data = f"--data_path={folder}"
        result = Path(folder, "result.json")
        command("recbole-pane", "import", path, "--name=log", data)
        wall, _ = command(
            "run_recbole", "--dataset=log", data, LEAVE_ONE_OUT, f"--result_file={result}"
        )
        ndcg = json.loads(result.read_text())["test_result"]["ndcg@10"]
    print_figures(pd.Series({"ndcg@10": ndcg, "seconds": wall}, name="value"))


if __name__ == "__main__":
    main()
