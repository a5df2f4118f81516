"""One loop for training, stopping, tuning and resuming. It knows no model by name."""

import copy
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from recbole.config import Config
from recbole.utils import ModelType, init_seed
from torch import nn

from recbole_pane.errors import PaneError
from recbole_pane.evaluation.evaluator import EvaluatingTrainer
from recbole_pane.models.hooks import hooks_of
from recbole_pane.nn.shard import Shard
from recbole_pane.output.files import PathLike
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.settings.schema import TrainingSettings
from recbole_pane.storage.model_file import unique_stamp
from recbole_pane.system.allocator import reserved_heap
from recbole_pane.system.progress import progress_bar
from recbole_pane.training import validation
from recbole_pane.training.checkpoint import (
    WEIGHTS,
    CheckpointWriter,
    check_same_data,
    describe_run,
    read_resumable,
    restore,
    snapshot,
)
from recbole_pane.training.divided_file import DividedFile
from recbole_pane.training.epochs import EpochRunner
from recbole_pane.training.loaders import training_loader
from recbole_pane.training.optimiser import build_optimiser
from recbole_pane.training.progress import Progress
from recbole_pane.training.reporter import Reporter

Result = dict[str, float]
Callback = Callable[[int, float], None]
Figures = TypeVar("Figures")

# A warm refit runs for this share of the chosen epochs, and at least for so many.
_WARM_SHARE = 0.3
_FEWEST_WARM_EPOCHS = 5
_SCRATCH_BYTES = 2**30


class PaneTrainer(EvaluatingTrainer):
    def __init__(self, config: Config, model: nn.Module) -> None:
        super().__init__(config, model)
        self.settings = TrainingSettings.read(config)
        self.hooks = hooks_of(model)
        self.epochs = 1 if model.type == ModelType.TRADITIONAL else self.settings.epochs
        self.eval_step = min(self.settings.eval_step, max(1, self.epochs))
        self.valid_metric = self.evaluation.valid_metric.lower()
        self.optimizer = build_optimiser(model, self.settings)
        name = f"{config['model']}-{unique_stamp()}.npz"
        self.saved_model_file = str(Path(self.settings.checkpoint_dir, name))
        self.progress = Progress()
        self.train_loss_dict: dict[int, float] = {}
        self.show_progress = False
        # Called by `fit` while the validation rows are still unseen.
        self.before_refit: Callable[[], None] = lambda: None
        self._reporter = Reporter(self.wandblogger)
        self._best: dict[str, Any] | None = None
        self._resumed: dict[str, Any] = {}
        self._writer: CheckpointWriter | None = None
        self._is_fitted = False

    def resume_checkpoint(self, resume_file: PathLike) -> None:
        saved = read_resumable(resume_file, self.model, self.config)
        self.saved_model_file = str(resume_file)
        self._resumed = saved
        self.progress = Progress(**saved["training"]["progress"])
        self._best = saved["training"]["best"] or {name: saved[name] for name in WEIGHTS}

    def fit(
        self,
        train_data: Any,
        valid_data: Any = None,
        verbose: bool = True,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Callback | None = None,
    ) -> tuple[float | None, Result | None]:
        """Train, then leave the model at its best weights, or refitted from them."""
        is_first = Shard.current().rank == 0
        self.show_progress = show_progress and is_first
        self._reporter = Reporter(
            self.wandblogger, verbose and is_first, self.settings.log_tensorboard
        )
        if saved and self.hooks.division.replicas.rank == 0:
            valid_part = None if valid_data is None else valid_data.dataset
            fixed = describe_run(self.config, train_data.dataset, valid_part)
            self._writer = CheckpointWriter(self.saved_model_file, fixed, self.model)
        contents, result = self.complete(train_data, valid_data, self.measure, callback_fn)
        if self._writer:
            self._writer.write(contents)
            self._reporter.say(f"Saved the model: {self.saved_model_file}")
        self._reporter.close()
        return result[self.valid_metric] if result else None, result

    def complete(
        self,
        train_data: Any,
        valid_data: Any,
        measure: Callable[[Any], Figures],
        callback: Callback | None = None,
    ) -> tuple[dict[str, Any], Figures | None]:
        """The one sequence of a run, a fit and an update: train, choose the rule, refit, finish.

        Returns:
            The trained model's part of a model file, and what `measure` made of the validation
            rows, if there are any, while they were still unseen.
        """
        valid = self.validation_loader(train_data, valid_data)
        self.train(train_data, valid, callback)
        # Taken now, since a longer run would not make the validation and the choices that follow.
        training = self._training_state() if self._writer else {}
        best_so_far = self._best
        self.choose_best(valid)
        figures = measure(valid) if valid else None
        valid_part = None if valid_data is None else valid_data.dataset
        is_refitted = bool(self.settings.refit) and isinstance(valid_part, SignedDataset)
        if is_refitted:
            self.before_refit()
            self.refit(train_data.dataset.with_valid(valid_part))
        if is_refitted or self._best is not best_so_far:
            training["best"] = best_so_far
        resumable = {"refitted": is_refitted, "training": training} if self._writer else {}
        return self.finish() | resumable, figures

    def evaluate(
        self,
        eval_data: Any,
        load_best_model: bool = True,
        model_file: PathLike | None = None,
        show_progress: bool = False,
    ) -> Result | None:
        if not eval_data:
            return None
        if load_best_model and (model_file or not self._is_fitted):
            path = model_file or self.saved_model_file
            restore(self.model, DividedFile(self.model).read(path, self.device, WEIGHTS))
        result = self.measure(eval_data, show_progress)
        self.wandblogger.log_eval_metrics(result, head="eval")
        return result

    def validation_loader(self, train: Any, valid: Any) -> Any:
        """`valid`, on large data for a fixed sample of its users; None if nothing is validated."""
        if not self.eval_step or valid is None:
            return None
        sample = validation.sample(train.dataset, valid, self.evaluation, self.eval_step)
        if sample is not valid:
            self._reporter.say(f"Validating on {sample.n_users} of {valid.n_users} users.")
        return sample

    def train(self, train: Any, valid: Any, report: Callback | None = None) -> None:
        """Until `epochs`, or until validation has stopped gaining."""
        self.eval_collector.data_collect(train)
        if self._resumed:
            self._take_up(train.dataset)
        self._reporter.say(self.hooks.describe())
        progress = self.progress
        runner = self.runner(train)
        start = time.perf_counter() - (progress.curve[-1][1] if progress.curve else 0)
        stride = self.eval_step if valid else max(1, self.settings.eval_step)
        with self._scratch():
            while progress.epochs_done < self.epochs and not self._has_stalled:
                until = min(self.epochs, (progress.epochs_done // stride + 1) * stride)
                self._run(runner, len(train), range(progress.epochs_done, until))
                progress.epochs_done = until
                if valid and until % stride == 0:
                    score = self._validate(valid)
                    progress.curve.append([until, time.perf_counter() - start, score])
                    if report:
                        report(until - 1, score)
                if self._writer and self._writer.is_due and until < self.epochs:
                    training = self._training_state()
                    self._writer.write({**(self._best or training["last"]), "training": training})

    def choose_best(self, valid: Any) -> None:
        """Go back to the best weights, and choose the rule's."""
        progress = self.progress
        if valid and progress.epochs_done % self.eval_step:
            self._validate(valid)
        if not valid or progress.best_score is None:
            self._best = None
            progress.best_epochs = progress.epochs_done
        if not valid:
            return
        if self._best:
            restore(self.model, self._best)
        self._reporter.say(
            f"Finished training, best eval result in epoch {progress.best_epochs - 1}"
        )
        self.model.eval()
        self.hooks.take_catalogue()
        validation.choose_rule(self.hooks, valid, self.evaluation)

    def refit(self, dataset: SignedDataset) -> None:
        """Train on `dataset`: anew for the chosen epochs, or briefly from the present weights."""
        n_chosen = self.progress.best_epochs
        epochs = range(n_chosen)
        if self.settings.refit == "warm" and self.hooks.take_rows(dataset):
            n_more = min(n_chosen, max(_FEWEST_WARM_EPOCHS, round(_WARM_SHARE * n_chosen)))
            epochs = range(n_chosen, n_chosen + n_more)
        else:
            self._rebuild(dataset)
        self._reporter.say(f"Refitting on train + valid for {len(epochs)} epochs.")
        self.run_epochs(training_loader(self.config, dataset), epochs)

    def run_epochs(self, loader: Any, epochs: range) -> None:
        """With no validation."""
        if epochs:
            with self._scratch():
                self._run(self.runner(loader), len(loader), epochs)

    def finish(self) -> dict[str, Any]:
        """The trained model's part of a model file."""
        self.model.eval()
        self._is_fitted = True
        self.hooks.take_catalogue()
        ranker = self.hooks.ranker()
        if ranker is not None:
            ranker.scorer.prepare(ranker.rule)
            if self._reporter.is_verbose:
                self._reporter.say(validation.describe_rule(ranker))
        return {
            "state_dict": self.model.state_dict(),
            "other_parameter": self.model.other_parameter(),  # type: ignore[operator]
        }

    def runner(self, loader: Any) -> EpochRunner:
        return EpochRunner(self.model, self.optimizer, loader, self.settings, self.device)

    def _scratch(self) -> AbstractContextManager[None]:
        """Memory that steps reuse. Workers that divide the job divide this too."""
        return reserved_heap(_SCRATCH_BYTES // self.hooks.division.shard.count)

    @property
    def _has_stalled(self) -> bool:
        if self.progress.epochs_done < self.settings.stopping_from:
            return False
        return self.progress.checks_without_gain > self.settings.stopping_step

    def _take_up(self, train: SignedDataset) -> None:
        check_same_data(self._resumed, train)
        training = self._resumed["training"]
        self._resumed = {}
        restore(self.model, training["last"])
        self.optimizer.load_state_dict(training["optimizer"])
        self._reporter.say(f"Resuming after epoch {self.progress.epochs_done}.")

    def _run(self, runner: EpochRunner, n_batches: int, epochs: range) -> None:
        start = time.perf_counter()
        total = n_batches * len(epochs)
        with progress_bar(None, f"Train {epochs[0]}", self.show_progress, total=total) as bar:
            for epoch in epochs:
                self.train_loss_dict[epoch] = runner.run(epoch, bar)
        seconds = time.perf_counter() - start
        loss = self.train_loss_dict[epoch]
        self._reporter.trained(epoch, seconds, loss, self.settings.loss_decimal_place)

    def _validate(self, valid: Any) -> float:
        progress = self.progress
        start = time.perf_counter()
        result, per_user, lead = self.measure_for_stopping(valid)
        score = result[self.valid_metric]
        if math.isnan(score):
            raise PaneError(f"{self.evaluation.valid_metric} is undefined on the validation set.")
        sign = 1 if self.evaluation.valid_metric_bigger else -1
        is_best = progress.record(result, score, sign, lead)
        values = None if per_user is None else sign * per_user
        progress.count_gain(is_best, values, self.settings.stopping_noise)
        if is_best:
            self._best = snapshot(self.model)
        seconds = time.perf_counter() - start
        self._reporter.validated(
            progress.epochs_done - 1, seconds, score, result, len(progress.curve)
        )
        return score

    def _rebuild(self, dataset: SignedDataset) -> None:
        rule = self.hooks.rule
        init_seed(dataset.division.own_seed(self.settings.seed), self.settings.reproducibility)
        # In place, because the caller holds this model.
        vars(self.model).clear()
        self.model.__init__(self.config, dataset)  # type: ignore[misc]
        self.model.to(self.device)
        self.hooks.rule = rule
        self.optimizer = build_optimiser(self.model, self.settings)

    def _training_state(self) -> dict[str, Any]:
        return {
            "progress": asdict(self.progress),
            "last": snapshot(self.model),
            "optimizer": copy.deepcopy(self.optimizer.state_dict()),
            "best": None,
        }
