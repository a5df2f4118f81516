"""Our `Dataset`, in the form that RecBole's models and loaders take."""

from collections import Counter
from dataclasses import replace
from typing import Self

from recbole.config import Config
from recbole.data.dataset import Dataset as RecBoleDataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.events import order_of
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import DISLIKE, LIKE, SEEN
from recbole_pane.data.splits import TRAIN
from recbole_pane.nn.division import UNDIVIDED
from recbole_pane.settings.schema import ProtocolSettings
from recbole_pane.settings.traits import ModelTraits

DISLIKED_FIELD = "disliked"
AT_TEST_FIELD = "at_test"  # only a test batch has this column


class SignedDataset(RecBoleDataset):
    """A whole data set, or one of the parts that `split_into_parts` makes of it.

    Args:
        config: RecBole's config.
        data: The events and their ids.
        files: The atomic files that `data` came from, if any. They lend it their features and
            their `inter_feat`, which has a row for each event.

    Attributes:
        rows: Each of a part's pairs, whatever the sign. A held-out part leaves out the masked ones.
        train_rows: The same of the training part.
        masked: What the part's evaluation hides.
        is_sequential: Whether a validation part continues each user's history.
        test_history: Of the training part then: its events and those, as known at the test.
        whole: In a fit, which has no test part: the events of both other parts.
        division: Which users this worker holds, where the workers have divided them.
        all_users: The ids of all the workers' users.
    """

    division = UNDIVIDED
    is_sequential = False
    test_history: Dataset | None = None
    whole: Dataset | None = None
    _are_all_likes = False
    inter_feat: Interaction
    part: int
    rows: Interactions
    train_rows: Interactions
    masked: Interactions

    def __init__(self, config: Config, data: Dataset, files: RecBoleDataset | None = None) -> None:
        self.data = data
        self.all_users = data.users
        self.protocol = ProtocolSettings.read(config)
        self.traits = ModelTraits.of(config.model_class)
        self.rating_field = config["RATING_FIELD"]
        if files is None:
            super().__init__(config)
        else:
            self.__dict__.update(vars(files), times=None, weights=None)

    def _from_scratch(self) -> None:
        """Where RecBole would read files."""
        self._get_preset()
        self._get_field_from_config()
        self.inter_feat = self.user_feat = self.item_feat = None
        self.feat_name_list = ["inter_feat"]
        self.set_field_property(self.rating_field, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)
        for field, ids, source in (
            (self.uid_field, self.data.users, FeatureSource.USER_ID),
            (self.iid_field, self.data.items, FeatureSource.ITEM_ID),
        ):
            self.set_field_property(field, FeatureType.TOKEN, source, 1)
            names = ids.text_array.to_numpy(zero_copy_only=False)
            self.field2id_token[field] = names
            self.field2token_id[field] = {name: number for number, name in enumerate(names)}

    @property
    def training_rows(self) -> Interactions:
        """What the model learns from: the likes, and the other rows that its class asks for."""
        return self.rows.for_training(self.traits.sign_aware, self.traits.uses_seen)

    def counter(self, field: str) -> Counter[int]:
        """Of a part's likes, so that popularity means the same whatever a model trains on."""
        if DISLIKED_FIELD in self.inter_feat:
            likes = self.rows.likes
            columns = {self.uid_field: likes.users, self.iid_field: likes.items}
            if field in columns:
                return Counter(columns[field].long().numpy())
        return super().counter(field)

    def as_part(self, part: int, data: Dataset, rows: Interactions) -> Self:
        """The `part` that has the events of `data`, and trains on or is tested by `rows`."""
        dataset = self.copy(None)
        dataset.part = part
        dataset.data = data
        dataset.rows = dataset.train_rows = rows
        return dataset

    def fill_table(self, rows: Interactions, table: Interaction | None = None) -> None:
        """Put in `inter_feat` those `rows` that are trained on or are hits, as `table` has them."""
        if table is None:
            columns = {self.uid_field: rows.users.long(), self.iid_field: rows.items.long()}
            table = Interaction(columns | {self.rating_field: rows.ratings})
        is_train = self.part == TRAIN
        learns_signs = self.traits.sign_aware and is_train
        if learns_signs:
            table[DISLIKED_FIELD] = rows.signs == DISLIKE
        keep = rows.is_training_row(learns_signs, self.traits.uses_seen and is_train)
        self.inter_feat = table if keep.all() else take_rows(table, keep.nonzero()[:, 0])

    def data_with(self, valid: "SignedDataset") -> Dataset:
        """The events of this training part and of the validation part."""
        if self.whole is not None:
            return self.whole
        events = self.data.events.followed_by(valid.data.events)
        data = self.data.with_events(events[order_of(events)])
        return _as_likes(data) if self._are_all_likes else data

    def with_valid(self, valid: "SignedDataset") -> Self:
        """This training part and the validation part as one, to refit on."""
        return self._training_on(self.data_with(valid), None)

    def with_all_as_likes(self) -> Self:
        """This training part, for a model that is to count every rating as a like."""
        test_history = self.test_history and _as_likes(self.test_history)
        blind = self._training_on(_as_likes(self.data), test_history)
        blind._are_all_likes = True
        return blind

    def _training_on(self, data: Dataset, test_history: Dataset | None) -> Self:
        train = self.as_part(TRAIN, data, data.rows)
        train.masked = data.rows.masked
        train.test_history = test_history
        train.fill_table(data.rows)
        return train

    def describe_protocol(self) -> str:
        """What counts as a hit, for the log and for a comparison's tables."""
        protocol = self.protocol
        if self.traits.predicts_ratings:
            return "Protocol: rating prediction on the raw scale."
        unmasked = " No item is masked." if protocol.repeatable else ""
        if not protocol.signed:
            return f"Protocol: RecBole's stock one. Every held-out rating is a hit.{unmasked}"
        threshold = protocol.test_threshold
        hits = "likes" if threshold is None else f"ratings >= {threshold:g}"
        signs = self.data.thresholds
        return f"Protocol: signed ({signs}). Only held-out {hits} are hits.{unmasked}"


def take_rows(table: Interaction, index: Tensor) -> Interaction:
    """Interaction's own indexing goes through a Python list."""
    return Interaction({name: table[name].index_select(0, index) for name in table})


def _as_likes(data: Dataset) -> Dataset:
    signs = data.events.signs
    return data.with_events(replace(data.events, signs=signs.masked_fill(signs != SEEN, LIKE)))
