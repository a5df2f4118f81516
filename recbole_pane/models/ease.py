"""RecBole's EASE (Steck 2019), solved and scored on the device."""

from recbole.model.general_recommender import ease

from recbole_pane.models.signedease import EASESettings, SignedEASE


class EASE(SignedEASE, ease.EASE):
    settings_class = EASESettings
    sign_aware = False
