"""The direction of imports, and that our commands do not run by way of our patches."""

import ast
from pathlib import Path

import pytest
from helpers import python, trained
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.general_recommender import LightGCN
from recbole.trainer import Trainer
from recbole.utils import init_seed

import recbole_pane

PACKAGE = Path(recbole_pane.__file__).parent
# Lowest first. A module that is in no folder is lowest.
LAYERS = [
    *(
        "system",
        "output",
        "nn",
        "data",
        "storage",
        "settings",
        "ranking",
        "protocol",
        "models",
        "evaluation",
    ),
    *("training", "serving", "experiments", "cli", "plugin"),
]
SOURCES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})


def layer(name):
    return LAYERS.index(name) if (PACKAGE / name / "__init__.py").exists() else 0


def imported(path):
    """Every name that the file imports, in functions too, in full."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in SOURCES
        for name in imported(path)
        if name.startswith("recbole_pane.")
        and layer(name.split(".")[1]) > layer(path.relative_to(PACKAGE).parts[0])
    ]
    assert not upward


def test_the_low_layers_and_serving_load_no_recbole():
    modules = [
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for folder in ("nn", "data", "ranking", "serving")
        for path in (PACKAGE / folder).rglob("[a-z]*.py")
        if path.stem != "triton_kernels"
    ]
    code = f"""
import importlib, sys
for module in {modules}:
    importlib.import_module(module)
    assert "recbole" not in sys.modules, module
print("none")
"""
    assert python(code) == "none\n"


def test_our_commands_run_without_the_patches_that_register_us(toy):
    code = f"""
import sys, wrapt
register = wrapt.register_post_import_hook
def unless_it_registers(patch, module):
    if not patch.__module__.endswith(("plugin.registration", "plugin.configuration")):
        register(patch, module)
wrapt.register_post_import_hook = unless_it_registers
import recbole_pane
del sys.modules["recbole.model.general_recommender.panegnn"]
print(recbole_pane.run("PANEGNN", "toy", **{toy})["test_result"])
from recbole.data import dataset, utils
assert "__new__" not in vars(dataset.Dataset)
assert utils.get_dataloader.__module__ == "recbole.data.utils"
"""
    assert python(code).strip() == str(recbole_pane.run("PANEGNN", "toy", **toy)["test_result"])


def test_panegnn_is_a_lightgcn_that_recboles_own_trainer_trains(toy):
    assert issubclass(recbole_pane.PANEGNN, LightGCN)
    # RecBole's trainer has one learning rate and PyTorch's momentum, draws on from one seed, and
    # chooses no rule.
    alike = {"dense_rate": 1.0, "adam_beta1": 0.9, "dropout_prob": 0, "contrastive_weight": 0}
    rule = {"gamma": 1.0, "delta": 0.7, "neighbour_weight": 1.0, "prior_strength": 2.0}
    settings = toy | alike | rule | {"eval_step": 0, "precision": "float32"}
    ours, loaders = trained(settings)
    config = Config("PANEGNN", "toy", config_dict=settings)
    train, _, test = data_preparation(config, create_dataset(config))
    init_seed(config["seed"], True)
    stock = Trainer(config, recbole_pane.PANEGNN(config, train.dataset))
    stock.fit(train, saved=False, verbose=False)
    assert stock.train_loss_dict == pytest.approx(ours.train_loss_dict, rel=1e-4)
    result = stock.evaluate(test, load_best_model=False)
    assert result == pytest.approx(ours.evaluate(loaders.test), abs=1.1e-4)
