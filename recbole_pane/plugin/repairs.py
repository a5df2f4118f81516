"""Repairs to RecBole's models and evaluator."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any

from recbole_pane.errors import PaneError


def stand_in_for_kmeans_pytorch(_: Any) -> None:
    """Every general model imports LDiffRec, which needs a package that RecBole does not declare."""

    def kmeans(*_: Any, **__: Any) -> None:
        raise PaneError("LDiffRec needs a further package: pip install kmeans-pytorch")

    if find_spec("kmeans_pytorch") is None:
        sys.modules["kmeans_pytorch"] = module_from_spec(ModuleSpec("kmeans_pytorch", None))
        vars(sys.modules["kmeans_pytorch"]).update(kmeans=kmeans)


def patch_dok_matrix(_: Any) -> None:
    """The graph models fill their adjacency matrix through a method that SciPy removed."""
    from scipy.sparse import dok_matrix

    if not hasattr(dok_matrix, "_update"):
        dok_matrix._update = lambda self, entries: self._dict.update(entries)


def patch_ncl(module: Any) -> None:
    """NCL clusters with faiss on a GPU, and fails with more clusters than nodes."""

    def run_kmeans(self: Any, points: Any) -> Any:
        import torch

        from recbole_pane.nn.kmeans import prototypes

        return prototypes(torch.as_tensor(points, device=self.device), self.k)

    module.NCL.run_kmeans = run_kmeans


def patch_ngcf(module: Any) -> None:
    """NGCF makes a new dropout layer at each call, so it drops messages in evaluation too."""
    stock_forward = module.NGCF.forward

    def forward(self: Any) -> Any:
        rate = self.message_dropout
        self.message_dropout = rate if self.training else 0.0
        try:
            return stock_forward(self)
        finally:
            self.message_dropout = rate

    module.NGCF.forward = forward


def patch_pop(module: Any) -> None:
    """Pop counts an item once a batch at most, and counts sampled negatives too."""
    stock_init = module.Pop.__init__

    def init(self: Any, config: Any, dataset: Any) -> None:
        stock_init(self, config, dataset)
        counts = dataset.inter_feat[self.ITEM_ID].bincount(minlength=self.n_items)
        self.item_cnt = counts[:, None].to(self.device)
        self.max_cnt = self.item_cnt.amax(0)

    module.Pop.__init__ = init
    module.Pop.calculate_loss = lambda self, _: self.fake_loss.sum() * 0


def patch_sine(_: Any) -> None:
    """Importing SINE switches on PyTorch's slow debugging of gradients, for every model."""
    import torch

    torch.autograd.set_detect_anomaly(False)


def patch_item_coverage(module: Any) -> None:
    """RecBole 1.2.1 calls `.cpu()` on all that it has collected, plain counts included."""

    def get_data_struct(self: Any) -> Any:
        collected = self.data_struct._data_dict
        kept = module.DataStruct()
        for name, value in list(collected.items()):
            kept.set(name, value.cpu() if hasattr(value, "cpu") else value)
            if name.startswith("rec.") or name == "data.label":
                del collected[name]
        return kept

    module.Collector.get_data_struct = get_data_struct
