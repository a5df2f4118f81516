"""One loop for training, stopping, tuning and resuming."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from recbole.data import utils as data_utils
from recbole.utils import ModelType, dict2str, get_tensorboard, init_seed

from recbole_pane.data.loaders import training_sampler
from recbole_pane.data.shard import Shard
from recbole_pane.errors import PaneError
from recbole_pane.evaluation.filter_choice import choose_filter, filtered_share
from recbole_pane.models.panegnn import PANEGNN
from recbole_pane.progress import progress_bar
from recbole_pane.ranking.rule import Filter
from recbole_pane.storage.model_file import read_model_file, unique_stamp
from recbole_pane.training.checkpoint import (
    CheckpointWriter,
    Progress,
    check_same_data,
    describe_data,
    restore,
    snapshot,
)
from recbole_pane.training.epochs import EpochRunner, build_optimiser
from recbole_pane.training.evaluating import EvaluatingTrainer

# The saved scores and optimiser state mean nothing under other values of these.
_KEPT_ON_RESUMING = ("recipe", "variant", "learner", "valid_metric", "metrics", "topk")


class PaneTrainer(EvaluatingTrainer):
    def __init__(self, config: Any, model: Any) -> None:
        super().__init__(config, model)
        self.epochs = 1 if config["MODEL_TYPE"] == ModelType.TRADITIONAL else config["epochs"]
        self.eval_step = min(config["eval_step"], max(1, self.epochs))
        self.valid_metric = config["valid_metric"].lower()
        self.optimizer = build_optimiser(model, config)
        self.saved_model_file = str(
            Path(config["checkpoint_dir"], f"{config['model']}-{unique_stamp()}.npz")
        )
        self.progress = Progress()
        self.train_loss_dict: dict[int, float] = {}
        self.keeps_training_state = True
        self._best: dict[str, Any] | None = None
        self._resumed: dict[str, Any] = {}
        self._writer: CheckpointWriter | None = None
        self._board: Any = None
        self._verbose = self._show_progress = self._is_fitted = False

    def resume_checkpoint(self, resume_file: Any) -> None:
        saved = read_model_file(resume_file, self.device)
        if "training" not in saved:
            raise PaneError(f"{resume_file} holds a finished model, with no state to resume from.")
        if saved["model"] != self.config["model"]:
            raise PaneError(
                f"{resume_file} holds a {saved['model']}, not a {self.config['model']}."
            )
        for name in _KEPT_ON_RESUMING:
            if saved["config"].get(name) != self.config[name]:
                raise PaneError(f"A resumed run must keep its {name}, {saved['config'].get(name)}.")
        training, self.saved_model_file, self._resumed = saved["training"], str(resume_file), saved
        self.progress = Progress(**training["progress"])
        self._best = training["best"] or {
            name: saved[name] for name in ("state_dict", "other_parameter")
        }

    def fit(
        self,
        train_data: Any,
        valid_data: Any = None,
        verbose: bool = True,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Callable[[int, float], None] | None = None,
    ) -> tuple[float | None, dict[str, float] | None]:
        """Train, then leave the model at its best weights, or refitted to their length."""
        is_first = Shard.current().rank == 0
        self._verbose, self._show_progress = verbose and is_first, show_progress and is_first
        valid_part = None if valid_data is None else valid_data.dataset
        validates = self.eval_step > 0 and valid_data is not None
        valid = self.validation_sample(train_data, valid_data) if validates else None
        self.eval_collector.data_collect(train_data)
        if self._resumed:
            self._take_up(train_data.dataset)
        if saved and is_first:
            data = describe_data(self.config, train_data.dataset, valid_part)
            self._writer = CheckpointWriter(self.saved_model_file, self.config, data)
        if self._verbose and self.config["log_tensorboard"] is not False:
            self._board = get_tensorboard(self.logger)
        if isinstance(self.model, PANEGNN):
            self._say(self.model.describe())

        self._select(train_data, valid, callback_fn)
        training = self._training_state() if self._writer and self.keeps_training_state else None
        best_so_far = self._best
        if valid and self.progress.epochs_done % self.eval_step:
            # Outside the saved state, since a longer run would not have made this check.
            self._validate(valid)
        result = self._settle_on_best(valid)
        refitted = bool(self.config["refit"]) and valid_part is not None
        if training and (refitted or self._best is not best_so_far):
            training["best"] = best_so_far
        if refitted:
            self._refit(train_data.dataset.with_valid(valid_part))
        self._finish(training, refitted)
        return result[self.valid_metric] if result else None, result

    def evaluate(
        self,
        eval_data: Any,
        load_best_model: bool = True,
        model_file: Any = None,
        show_progress: bool = False,
    ) -> dict[str, float] | None:
        if not eval_data:
            return None
        if load_best_model and (model_file or not self._is_fitted):
            path = model_file or self.saved_model_file
            restore(
                self.model, read_model_file(path, self.device, ("state_dict", "other_parameter"))
            )
        result = self.measure(eval_data, show_progress)
        self.wandblogger.log_eval_metrics(result, head="eval")
        return result

    def _take_up(self, train: Any) -> None:
        check_same_data(self._resumed, train)
        training, self._resumed = self._resumed["training"], {}
        restore(self.model, training["last"])
        self.optimizer.load_state_dict(training["optimizer"])
        self._say(f"Resuming after epoch {self.progress.epochs_done}.")

    def _select(self, train: Any, valid: Any, report: Callable[[int, float], None] | None) -> None:
        progress, runner = (
            self.progress,
            EpochRunner(self.model, self.optimizer, train, self.config),
        )
        start = time.perf_counter() - (progress.curve[-1][1] if progress.curve else 0)
        stride = self.eval_step if valid else max(1, self.config["eval_step"])
        while (
            progress.epochs_done < self.epochs
            and progress.checks_without_gain <= self.config["stopping_step"]
        ):
            until = min(self.epochs, (progress.epochs_done // stride + 1) * stride)
            self._train(runner, len(train), range(progress.epochs_done, until))
            progress.epochs_done = until
            if valid and until % stride == 0:
                score = self._validate(valid)
                progress.curve.append([until, time.perf_counter() - start, score])
                if report:
                    report(until - 1, score)
            if (
                self._writer
                and self._writer.is_due
                and until < self.epochs
                and self.keeps_training_state
            ):
                training = self._training_state()
                self._writer.write({**(self._best or training["last"]), "training": training})

    def _train(self, runner: EpochRunner, n_batches: int, epochs: range) -> None:
        start = time.perf_counter()
        with progress_bar(
            None, f"Train {epochs[0]}", self._show_progress, total=n_batches * len(epochs)
        ) as bar:
            for epoch in epochs:
                loss = self.train_loss_dict[epoch] = runner.run(epoch, bar)
        seconds, places = time.perf_counter() - start, self.config["loss_decimal_place"]
        self._say(f"epoch {epoch} training [time: {seconds:.2f}s, train loss: {loss:.{places}f}]")
        self.wandblogger.log_metrics(
            {"epoch": epoch, "train_loss": loss, "train_step": epoch}, head="train"
        )
        if self._board:
            self._board.add_scalar("Loss/Train", loss, epoch)

    def _validate(self, valid: Any) -> float:
        progress, start = self.progress, time.perf_counter()
        # Stopping must judge the final ranking, and the best γ settles early: look at it again
        # at the 1st, 2nd, 4th, 8th, … check.
        if (len(progress.curve) + 1).bit_count() == 1:
            self._choose_filter(valid, {"gamma"})
        result = self.measure(valid, self._show_progress)
        score, sign = result[self.valid_metric], 1 if self.config["valid_metric_bigger"] else -1
        if math.isnan(score):
            raise PaneError(f"{self.config['valid_metric']} is undefined on the validation set.")
        progress.checks_without_gain += 1
        if progress.best_score is None or sign * score >= sign * progress.best_score:
            progress.best_score, progress.best_result = score, result
            progress.best_epochs, progress.checks_without_gain = progress.epochs_done, 0
            self._best = snapshot(self.model)
        epoch, seconds = progress.epochs_done - 1, time.perf_counter() - start
        self._say(f"epoch {epoch} evaluating [time: {seconds:.2f}s, valid_score: {score:f}]")
        self._say(f"valid result: {dict2str(result)}")
        self.wandblogger.log_metrics({**result, "valid_step": len(progress.curve)}, head="valid")
        if self._board:
            self._board.add_scalar("Valid_score", score, epoch)
        return score

    def _choose_filter(self, valid: Any, names: set[str]) -> bool:
        choices = self.model.open_choices if isinstance(self.model, PANEGNN) else []
        if chosen := [name for name in choices if name in names]:
            choose_filter(self.model, valid, self.valid_metric, chosen)
        return bool(chosen)

    def _settle_on_best(self, valid: Any) -> dict[str, float] | None:
        if not valid or self.progress.best_score is None:
            self._best, self.progress.best_epochs = None, self.progress.epochs_done
        if not valid:
            return None
        if self._best:
            restore(self.model, self._best)
        self._say(f"Finished training, best eval result in epoch {self.progress.best_epochs - 1}")
        changed = self._choose_filter(valid, {"gamma", "delta"})
        return self.measure(valid) if changed or not self._best else self.progress.best_result

    def _refit(self, dataset: Any) -> None:
        config, rule = self.config, getattr(self.model, "filter", None)
        self._say(f"Refitting on train + valid for {self.progress.best_epochs} epochs.")
        init_seed(config["seed"], config["reproducibility"])
        # In place, because the caller holds this model.
        vars(self.model).clear()
        self.model.__init__(config, dataset)
        self.model.to(self.device)
        if isinstance(rule, Filter):
            self.model.filter = rule
        sampler = training_sampler(config, dataset)
        loader = data_utils.get_dataloader(config, "train")(
            config, dataset, sampler, config["shuffle"]
        )
        self.optimizer = build_optimiser(self.model, config)
        if self.progress.best_epochs:
            runner = EpochRunner(self.model, self.optimizer, loader, config)
            self._train(runner, len(loader), range(self.progress.best_epochs))

    def _training_state(self) -> dict[str, Any]:
        return {
            "progress": asdict(self.progress),
            "last": snapshot(self.model),
            "optimizer": self.optimizer.state_dict(),
            "best": None,
        }

    def _finish(self, training: dict[str, Any] | None, refitted: bool) -> None:
        self.model.eval()
        if isinstance(self.model, PANEGNN) and self._verbose:
            rule, share = self.model.filter, filtered_share(self.model)
            delta = "off" if rule.delta is None else f"{rule.delta:g}"
            self._say(
                f"Filter: gamma = {rule.gamma:g}, delta = {delta}; {share:.1%} of items filtered."
            )
        if self._writer:
            contents = {
                "state_dict": self.model.state_dict(),
                "other_parameter": self.model.other_parameter(),
                "refitted": refitted,
            }
            if training:
                contents["training"] = training
            self._writer.write(contents)
            self._say(f"Saved the model: {self.saved_model_file}")
        if self._board:
            self._board.close()
        self._is_fitted = True

    def _say(self, message: str) -> None:
        if self._verbose:
            self.logger.info(message)
