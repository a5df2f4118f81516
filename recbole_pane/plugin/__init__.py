"""The only place that patches RecBole.

Each patch waits until its module is imported, so the order of a user's imports does not matter
and a program that never touches RecBole never loads it.
"""

from wrapt import register_post_import_hook

from recbole_pane.plugin import checkpoints, configuration, datasets, registration, repairs, search

_MODELS = "recbole.model.general_recommender"
_PATCHES = [
    ("recbole.config.configurator", configuration.mend),
    ("recbole.config.configurator", configuration.add_our_defaults),
    ("recbole.data.dataset.dataset", datasets.mend_for_pandas_3),
    ("recbole.data.dataset.dataset", datasets.mend_download),
    ("recbole.data.dataset.dataset", registration.register_dataset),
    ("recbole.data.utils", registration.register_loaders),
    ("recbole.evaluator.collector", registration.register_collector),
    ("recbole.evaluator.collector", repairs.mend_item_coverage),
    ("recbole.model", repairs.stand_in_for_kmeans_pytorch),
    (_MODELS, repairs.mend_dok_matrix),
    (f"{_MODELS}.ncl", repairs.mend_ncl),
    (f"{_MODELS}.ngcf", repairs.mend_ngcf),
    (f"{_MODELS}.pop", repairs.mend_pop),
    ("recbole.model.sequential_recommender.sine", repairs.mend_sine),
    ("recbole.trainer", registration.register_trainers),
    ("recbole.trainer.trainer", registration.allow_automatic_batch_size),
    ("recbole.trainer.trainer", checkpoints.mend_trainer),
    ("recbole.trainer.hyper_tuning", search.mend_hyper_tuning),
    ("recbole.quick_start.quick_start", checkpoints.mend_load_data_and_model),
    ("recbole.quick_start.quick_start", search.mend_objective_function),
]


def install() -> None:
    registration.register_models()
    for module, patch in _PATCHES:
        register_post_import_hook(patch, module)
