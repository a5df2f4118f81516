"""The only place that patches RecBole.

Each patch waits until its module is imported, so the order of a user's imports does not matter
and a program that never touches RecBole never loads it.
"""

from wrapt import register_post_import_hook

from recbole_pane.plugin import checkpoints, configuration, datasets, registration, repairs, search

_MODELS = "recbole.model.general_recommender"
_PRETRAINED_MODELS = [
    *(f"{_MODELS}.{name}" for name in ("convncf", "nais", "neumf", "ract")),
    "recbole.model.context_aware_recommender.kd_dagfm",
    "recbole.model.sequential_recommender.s3rec",
]
_PATCHES = [
    ("recbole.config.configurator", configuration.patch_config),
    ("recbole.data.dataset.dataset", datasets.patch_for_pandas_3),
    ("recbole.data.dataset.dataset", datasets.patch_download),
    ("recbole.data.dataset.dataset", registration.register_dataset),
    ("recbole.data.dataloader.knowledge_dataloader", datasets.patch_knowledge_loader),
    ("recbole.data.utils", registration.register_loaders),
    ("recbole.evaluator.collector", repairs.patch_item_coverage),
    ("recbole.model", repairs.stand_in_for_kmeans_pytorch),
    ("recbole.model.abstract_recommender", checkpoints.patch_other_parameter),
    *((module, checkpoints.patch_torch_files) for module in _PRETRAINED_MODELS),
    (f"{_MODELS}.ldiffrec", checkpoints.patch_ldiffrec),
    (_MODELS, repairs.patch_dok_matrix),
    (f"{_MODELS}.ncl", repairs.patch_ncl),
    (f"{_MODELS}.ngcf", repairs.patch_ngcf),
    (f"{_MODELS}.pop", repairs.patch_pop),
    ("recbole.model.sequential_recommender.sine", repairs.patch_sine),
    ("recbole.trainer", registration.register_trainers),
    ("recbole.trainer.trainer", registration.adapt_stock_trainers),
    ("recbole.trainer.trainer", checkpoints.patch_trainer),
    ("recbole.trainer.hyper_tuning", search.patch_hyper_tuning),
    ("recbole.quick_start.quick_start", checkpoints.patch_load_data_and_model),
    ("recbole.quick_start.quick_start", search.patch_objective_function),
]


def install() -> None:
    """Register our models, and each patch for the import of its module."""
    registration.register_models()
    for module, patch in _PATCHES:
        register_post_import_hook(patch, module)
