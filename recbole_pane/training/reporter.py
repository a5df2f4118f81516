"""Where the trainer's news goes: the log, TensorBoard and Weights & Biases."""

from logging import getLogger
from typing import Any

from recbole.utils import WandbLogger, dict2str, get_tensorboard

from recbole_pane.output.files import check_writable


class Reporter:
    def __init__(self, wandb: WandbLogger, verbose: bool = False, has_board: bool = False) -> None:
        self._wandb = wandb
        self.is_verbose = verbose
        self._board: Any = None
        if verbose and has_board:
            check_writable("log_tensorboard/run")
            self._board = get_tensorboard(getLogger())

    def say(self, message: str) -> None:
        if self.is_verbose and message:
            getLogger().info(message)

    def trained(self, epoch: int, seconds: float, loss: float, places: int) -> None:
        self.say(f"epoch {epoch} training [time: {seconds:.2f}s, train loss: {loss:.{places}f}]")
        self._wandb.log_metrics(
            {"epoch": epoch, "train_loss": loss, "train_step": epoch}, head="train"
        )
        if self._board:
            self._board.add_scalar("Loss/Train", loss, epoch)

    def validated(
        self, epoch: int, seconds: float, score: float, result: dict[str, float], step: int
    ) -> None:
        self.say(f"epoch {epoch} evaluating [time: {seconds:.2f}s, valid_score: {score:f}]")
        self.say(f"valid result: {dict2str(result)}")
        self._wandb.log_metrics({**result, "valid_step": step}, head="valid")
        if self._board:
            self._board.add_scalar("Valid_score", score, epoch)

    def close(self) -> None:
        if self._board:
            self._board.close()
