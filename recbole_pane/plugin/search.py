"""Repairs to RecBole's `HyperTuning` and its `objective_function`."""

from typing import Any

from recbole_pane.plugin.overlay import Overlay


def patch_hyper_tuning(module: Any) -> None:
    """`HyperTuning` evaluates its file, and draws in a way that hyperopt no longer takes."""
    import numpy as np

    tuning = module.HyperTuning
    stock_init = tuning.__init__

    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock_init(self, *args, **kwargs)
        # An exhaustive search would otherwise give up after ten trials without progress.
        if getattr(self.algo, "func", None) is module.exhaustive_search:
            self.early_stop_fn = None
            self.algo.keywords["nbMaxSucessiveFailures"] = max(1000, 50 * int(self.max_evals))

    def space_from_file(path: str) -> Any:
        from recbole_pane.settings.space import read_hyper_file

        return tuning._build_space_from_dict(read_hyper_file(path))

    tuning.__init__ = init
    tuning._build_space_from_file = staticmethod(space_from_file)
    # hyperopt draws from a Generator now.
    module.np = Overlay(np, random=Overlay(np.random, RandomState=np.random.default_rng))


def patch_objective_function(module: Any) -> None:
    """It reports to Ray Tune in a removed form, and even where no Ray trial is running."""
    tune = module.tune

    def report(**metrics: float) -> None:
        import ray

        if ray.is_initialized() and tune.get_context().get_trial_id():
            tune.report(metrics)

    module.tune = Overlay(tune, report=report)
