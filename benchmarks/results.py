"""Runs the studies of studies.py, and writes their tables and plots into the README and the manual.

A study that has ended is not run again: delete its folder to repeat it. A table whose studies have
not all ended is left as it is.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from common import MODULES
from studies import STUDIES
from tables import PLOTS, TABLES, Outputs

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs" / "results.md"]
_TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def run(name, data, folder):
    own = folder / name
    own.mkdir(parents=True, exist_ok=True)
    program, *words = shlex.split(STUDIES[name])
    marks = {"{data}": data, "{out}": own, "{all}": folder, "{here}": ROOT / "benchmarks"}
    for mark, path in marks.items():
        words = [word.replace(mark, str(path)) for word in words]
    start = ["-m", MODULES[program]] if program in MODULES else [ROOT / "benchmarks" / program]
    command = [sys.executable, *start, *words]
    # So that `compare` finds als_model.py.
    paths = [str(ROOT / "benchmarks"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    output = subprocess.check_output(command, cwd=own, env=environment, text=True)
    (own / "output.txt").write_text(output)


def write_pages(outputs):
    def filled(match):
        try:
            return match[1] + TABLES[match[2]](outputs) + match[3]
        except FileNotFoundError as error:
            print(f"{match[2]} is left as it is: there is no {error.filename}.")
            return match[0]

    for page in PAGES:
        page.write_text(_TABLE.sub(filled, page.read_text(encoding="utf-8")), encoding="utf-8")
    for name, source in PLOTS.items():
        if (outputs.folder / source).exists():
            shutil.copyfile(outputs.folder / source, ROOT / "docs" / name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_path", default="dataset", type=os.path.abspath)
    parser.add_argument("--output", default="studies", type=os.path.abspath)
    parser.add_argument("--only", nargs="*", default=STUDIES, choices=STUDIES, metavar="STUDY")
    arguments = parser.parse_args()
    folder = Path(arguments.output)
    for name in arguments.only:
        if not (folder / name / "output.txt").exists():
            print(f"{name}: {STUDIES[name]}", flush=True)
            run(name, arguments.data_path, folder)
    write_pages(Outputs(folder, Path(arguments.data_path)))


if __name__ == "__main__":
    main()
