"""What is popular lately."""

from pydantic import PositiveFloat
from recbole.config import Config

from recbole_pane.errors import PaneError
from recbole_pane.models.pop import Pop
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.ranking.baselines import recent_popularity
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.settings.schema import Settings


class RecentPopSettings(Settings):
    half_life: PositiveFloat


class RecentPop(Pop):
    settings_class = RecentPopSettings
    sign_aware = True

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        if dataset.rows.times is None:
            raise PaneError("RecentPop needs ratings that have times.")
        super().__init__(config, dataset)

    def build_scorer(self) -> Scorer:
        ranker = recent_popularity(self.data, self.settings.half_life)
        assert ranker is not None
        return ranker.scorer
