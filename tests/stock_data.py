"""A tiny data set with all that RecBole's models ask for: times, features and a knowledge graph."""

from pathlib import Path

import numpy as np

N_USERS = 20
N_ITEMS = 40


def write_stock_dataset(folder):
    random = np.random.default_rng(0)
    items = range(N_ITEMS)
    tables = {
        "inter": ["user_id:token item_id:token rating:float timestamp:float"]
        + [
            f"u{user} i{item} {random.integers(1, 6)} {time}"
            for user in range(N_USERS)
            for time, item in enumerate(random.permutation(N_ITEMS)[:12])
        ],
        "user": ["user_id:token age:token"] + [f"u{n} a{n % 3}" for n in range(N_USERS)],
        "item": ["item_id:token class:token_seq year:token"]
        + [f"i{n} c{n % 4},c{4 + n % 3} y{n % 5}" for n in items],
        "link": ["item_id:token entity_id:token"] + [f"i{n} e{n}" for n in items],
        "kg": ["head_id:token relation_id:token tail_id:token"]
        + [f"e{n} r{r} e{N_ITEMS + (n + r) % 9}" for n in items for r in range(3)],
    }
    Path(folder, "tiny").mkdir()
    for suffix, lines in tables.items():
        text = "\n".join(lines).replace(" ", "\t").replace(",", " ")
        Path(folder, "tiny", f"tiny.{suffix}").write_text(text)
    return {
        "data_path": str(folder),
        "use_gpu": False,
        "show_progress": False,
        "epochs": 1,
        "load_col": None,
        "MAX_ITEM_LIST_LENGTH": 5,
    }
