"""A comparison's tables and its page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_pane.experiments.compare.report.page import write_page
from recbole_pane.experiments.compare.report.statistics import Records, results_table, summary
from recbole_pane.experiments.compare.report.tables import as_latex, as_markdown, build_tables
from recbole_pane.files import write_text
from recbole_pane.text import as_csv


def write_report(
    folder: Path, dataset: str, config: Any, records: Records, failures: Mapping[str, str]
) -> pd.DataFrame:
    """Returns the table of runs."""
    results = results_table(records)
    statistics = summary(records)
    tables = build_tables(records, statistics, config) if records else []
    write_text(folder / "results.csv", as_csv(results))
    write_text(folder / "table.csv", as_csv(statistics))
    write_text(folder / "table.md", "\n".join(map(as_markdown, tables)))
    write_text(folder / "table.tex", "\n".join(map(as_latex, tables)))
    write_page(folder, dataset, config, records, tables, failures)
    return results
