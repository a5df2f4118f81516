"""A catalogue's features as vectors, whose dot products say how alike two items are."""

from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import torch
from pyarrow import compute
from scipy import sparse
from torch import Tensor

from recbole_pane.data.catalogue import Catalogue
from recbole_pane.nn.layers import unit
from recbole_pane.ranking.features.tokens import tokens_of
from recbole_pane.ranking.links import LINKS_AN_ITEM
from recbole_pane.ranking.neighbours import nearest_items


class Vocabulary(NamedTuple):
    """The words and values that two items or more have.

    Attributes:
        counts: How often each item has each of them.
        names: Such as "genres: Comedy".
    """

    counts: sparse.csr_array
    names: pa.Array


class Description:
    """Each matrix has a row for each number of the catalogue's ids. The padding's is blank.

    It owes nothing to the ratings, so it cannot tell which items they will reach.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self._n_rows = len(catalogue.ids)
        self._kinds = {name: catalogue.kinds[name] for name in catalogue.features}
        self._table = catalogue.table

    @cached_property
    def vocabulary(self) -> Vocabulary:
        counts = self._side_by_side([column.counts for column in self._columns])
        return Vocabulary(counts, pa.chunked_array([each.names for each in self._columns], "str"))

    @cached_property
    def _columns(self) -> list[Vocabulary]:
        columns = (self._count(name) for name, kind in self._kinds.items() if kind != "vector")
        return [column for column in columns if column.counts.nnz]

    def _side_by_side(self, blocks: list[sparse.csr_array]) -> sparse.csr_array:
        blank = sparse.csr_array((self._n_rows, 0), dtype=np.float32)
        return sparse.hstack([blank, *blocks], "csr")

    def _count(self, column: str) -> Vocabulary:
        lists = tokens_of(self._table[column].combine_chunks(), self._kinds[column])
        owners = compute.list_parent_indices(lists).to_numpy() + 1
        encoded = lists.flatten().dictionary_encode()
        entries = np.ones(len(owners), np.float32), (owners, encoded.indices.to_numpy())
        counts = sparse.csr_array(entries, (self._n_rows, len(encoded.dictionary)))
        n_holders = np.bincount(counts.indices, minlength=counts.shape[1])
        is_word = compute.not_equal(encoded.dictionary, "").to_numpy(False)
        kept = np.flatnonzero((n_holders > 1) & is_word)
        tokens = encoded.dictionary.take(kept).cast(pa.string())
        return Vocabulary(counts[:, kept], compute.binary_join_element_wise(column, tokens, ": "))

    @cached_property
    def tf_idf(self) -> sparse.csr_array:
        """Each column weighs the same, so that a long text does not drown a genre."""
        from sklearn.feature_extraction.text import TfidfTransformer
        from sklearn.preprocessing import normalize

        weigh = TfidfTransformer(sublinear_tf=True).fit_transform
        joined = self._side_by_side([weigh(column.counts) for column in self._columns])
        return normalize(joined, copy=False) if joined.nnz else joined

    @cached_property
    def embeddings(self) -> Tensor:
        """The columns of vectors, side by side."""
        columns = [self._directions(name) for name, kind in self._kinds.items() if kind == "vector"]
        return unit(torch.cat([torch.zeros(self._n_rows, 0), *columns], dim=1))

    def _directions(self, column: str) -> Tensor:
        """From their mean, since text embeddings all point much the same way."""
        cells = self._table[column].combine_chunks()
        filled = torch.tensor(cells.flatten().to_numpy()).view(-1, cells.type.list_size)
        directions = filled.new_zeros(self._n_rows, filled.shape[1])
        directions[1:][torch.tensor(cells.is_valid().to_numpy(False))] = filled - filled.mean(0)
        return unit(directions)

    @cached_property
    def nearest(self) -> tuple[Tensor, Tensor]:
        """The cosines and numbers of each item's most alike, best first. A cosine of 0 is no link.

        Where there are both words and vectors, each kind chooses half of them.
        """
        from recbole_pane.ranking.kernels.strongest_links import strongest_cosines

        has_vectors = bool(self.embeddings.any())
        n_by_vectors = has_vectors * (LINKS_AN_ITEM // 2 if self.tf_idf.nnz else LINKS_AN_ITEM)
        cosines, numbers = strongest_cosines(self.tf_idf, LINKS_AN_ITEM)
        if has_vectors:
            by_vectors, others = nearest_items(self.embeddings, n_by_vectors)
            cosines[:, -others.shape[1] :] = by_vectors.relu()
            numbers[:, -others.shape[1] :] = others
            cosines, order = cosines.sort(descending=True, stable=True)
            numbers = numbers.gather(1, order)
        return cosines, numbers

    def shared(self, item: int, others: np.ndarray, most: int) -> dict[str, int]:
        """The features that best tie `item` to `others`, and how many of those have each."""
        counts, names = self.vocabulary
        own = counts[[item]].indices
        n_sharing = (counts[others][:, own] > 0).sum(axis=0)
        n_holders = np.bincount(counts.indices, minlength=counts.shape[1])[own]
        weights = np.sqrt(n_sharing) * np.log((self._n_rows - 1) / n_holders) ** 2
        best = np.argsort(-weights, kind="stable")[:most]
        return {names[own[n]].as_py(): int(n_sharing[n]) for n in best if weights[n] > 0}


_DESCRIPTIONS: WeakKeyDictionary[Catalogue, Description] = WeakKeyDictionary()


def description_of(catalogue: Catalogue) -> Description:
    """One for a catalogue, so that validation and the finished model share its work."""
    return _DESCRIPTIONS.setdefault(catalogue, Description(catalogue))
