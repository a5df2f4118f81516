"""The one registry of models. Importing this loads neither RecBole nor PyTorch."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from recbole_pane.errors import PaneError, suggestion

if TYPE_CHECKING:
    from recbole.trainer import Trainer

# Models that RecBole lacks: they are registered with it.
NEW_MODELS = ("PANEGNN", "SiReN", "LRGCCF", "SGCN", "SignedEASE", "RecentPop", "IGMC")
# Subclasses of RecBole's models: our commands use them, and RecBole's functions keep their own.
ACCELERATED_MODELS = ("LightGCN", "SGL", "NCL", "NGCF", "BPR", "EASE", "ItemKNN", "Pop")

# A shipped model's name, "my_module.MyModel", or a class.
Model = str | type

_SHIPPED_MODULE = re.compile(r"(recbole_pane\.models|recbole\.model\.\w+_recommender)\.(\w+)")


def our_model(name: str) -> Any:
    return getattr(import_module(f"recbole_pane.models.{name.lower()}"), name)


def model_class(model: Model) -> Any:
    """The class that our commands use for `model`."""
    from recbole.model.abstract_recommender import AbstractRecommender

    if model in NEW_MODELS + ACCELERATED_MODELS:
        return our_model(str(model))
    found: object = model
    if isinstance(model, str):
        found = _own_model(model) if "." in model else _stock_model(model)
    if not (isinstance(found, type) and issubclass(found, AbstractRecommender)):
        raise PaneError(f"{model!r} is not a model's name, or a subclass of a RecBole model.")
    return found


def own_module(name: str) -> ModuleType:
    """A user's module, by the name that they gave."""
    if not all(part.isidentifier() for part in name.split(".")):
        raise PaneError(f"Cannot read {name!r} as a module's name, such as my_module.")
    try:
        return import_module(name)
    except ImportError as error:
        raise PaneError(f"Cannot import {name}: {error}.") from error


def _own_model(path: str) -> object:
    module_name, _, class_name = path.rpartition(".")
    module = own_module(module_name)
    if class_name not in vars(module):
        raise PaneError(f"{module_name} has no {class_name}.{suggestion(class_name, vars(module))}")
    return vars(module)[class_name]


@cache
def stock_models() -> dict[str, str]:
    """The module of each of RecBole's models, by its name in lower case."""
    import recbole

    # RecBole's own look-up would import every kind of model before it gave up.
    paths = Path(recbole.__file__).parent.glob("model/*_recommender/[a-z]*.py")
    return {path.stem: f"recbole.model.{path.parent.name}.{path.stem}" for path in paths}


def _stock_model(name: str) -> object:
    import recbole

    if name.lower() in stock_models():
        try:
            module = import_module(stock_models()[name.lower()])
        except ImportError as error:
            raise PaneError(f"{name} needs a further package: {error}.") from None
        if name in vars(module):
            return vars(module)[name]
    stock = (path.stem for path in Path(recbole.__file__).parent.glob("properties/model/*.yaml"))
    hint = suggestion(name, [*NEW_MODELS, *stock]) or " Name your own as my_module.MyModel."
    raise PaneError(f"There is no model {name!r}.{hint}")


def is_shipped(model: type) -> bool:
    """Whether the class is one of our models or RecBole's, rather than a base or a user's own."""
    match = _SHIPPED_MODULE.fullmatch(model.__module__)
    return match is not None and match[2] == model.__name__.lower()


def shipped_parent(model: type) -> str:
    """The shipped model whose defaults, loader and trainer the class takes; "" if there is none."""
    return next((parent.__name__ for parent in model.__mro__ if is_shipped(parent)), "")


def declared_defaults(model: type) -> dict[str, Any]:
    """The defaults of the class's settings, and the `defaults` of it and its parents."""
    defaults: dict[str, Any] = {}
    for parent in reversed(model.__mro__):
        if "settings_class" in vars(parent):
            fields = vars(parent)["settings_class"].model_fields
            defaults |= {name: f.default for name, f in fields.items() if not f.is_required()}
        defaults |= vars(parent).get("defaults", {})
    return defaults


def stock_trainer(model: Any) -> "type[Trainer]":
    """The trainer that RecBole gives the class's shipped parent or, with none, its type."""
    from recbole.utils import get_trainer

    # The empty name would find the plain `Trainer`, whatever the type.
    return get_trainer(model.type, shipped_parent(model) or "Unknown")
