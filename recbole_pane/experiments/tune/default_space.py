"""The settings that are searched where the user gives no space."""

from collections.abc import Mapping

from recbole.model.abstract_recommender import AbstractRecommender
from recbole.utils import ModelType

from recbole_pane.errors import PaneError
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.job_settings import JobSettings
from recbole_pane.settings.defaults import shipped
from recbole_pane.settings.space import Dimension, Space, read_space

_FOLDER = "properties/search"
_WITHOUT_LEARNING_RATE = (ModelType.TRADITIONAL, ModelType.DECISIONTREE)


def default_space(job: Job) -> Space:
    """The space of the `job`'s model, less what the user has fixed. It may be empty."""
    model_class = job.config().model_class
    own = getattr(model_class, "search_space", None)
    if own is not None:
        if not isinstance(own, Mapping):
            raise PaneError(f"{job.effective.model}.search_space must be a dict of settings.")
        return {name: each for name, each in read_space(own).items() if name not in job.given}
    return {
        name: dimension
        for name, dimension in _shipped_space(model_class, job.effective).items()
        if name not in job.given and _has_effect(job, name, dimension)
    }


def _shipped_space(model_class: type[AbstractRecommender], settings: JobSettings) -> Space:
    """That of the nearest class that has one; failing that, the learning rate and weight decay."""
    names = [
        name
        for each in model_class.__mro__
        if each.__module__.startswith(("recbole.", "recbole_pane."))
        for name in (f"{each.__name__}-{settings.recipe}", each.__name__)
    ]
    if model_class.type not in _WITHOUT_LEARNING_RATE:
        names.append("any")
    for name in names:
        if found := shipped(_FOLDER, name):
            return read_space(found["space"])
    raise PaneError(
        f"{settings.model} has no search space, and no learning rate to tune. Give its class a "
        "search_space, or tune it apart with --space."
    )


def _has_effect(job: Job, name: str, dimension: Dimension) -> bool:
    """A variant of a model refuses the settings of the parts that it leaves out."""
    try:
        for value in dimension.extremes:
            job.with_settings({name: value}).config()
    except PaneError:
        return False
    return True
