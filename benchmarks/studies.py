"""The command behind every accuracy figure. results.py runs them.

In a command, {data} is the folder of the data sets, {out} is the study's own folder, {all} is
the folder of all the studies, and {here} is this file's.
"""

import shlex

_COMPARE = "recbole-pane compare --data_path {data} --output {out}"
_RUN = "run_recbole --data_path {data} --checkpoint_dir {out} --result_file {out}/result.json"

_ALS = "ALS=als_model.ALS"

# Every model stops after 25 epochs with no gain. Each is a study of its own, so that a machine can
# take them one at a time. tables.py scores their lists against both ground truths.
_FOLD_1 = (
    f"{_COMPARE} --dataset ml-1m-fold1 --refit=False --valid_metric=NDCG@10 --keep lists "
    "--eval_step=5 --stopping_step=4 --epochs=2000"
)
FOLD_1_MODELS = {
    "fold1-PANEGNN": "PANEGNN",
    "fold1-paper": "PANEGNN:recipe=paper",
    **{f"fold1-{name}": name for name in ("SiReN", "LightGCN", "SGL", "NCL")},
    "fold1-ALS": _ALS,
    "fold1-EASE": "EASE SignedEASE EASE:bias_filter=True",
}

# RecBole-GNN's settings for its table of ML-1M. Its SGL and NCL have RecBole's own penalty.
_STOCK = (
    f"{_RUN} --dataset ml-1m --signed=False --train_batch_size=4096 --learning_rate=0.002 "
    """--val_interval='{rating: "[3,inf)"}' --reg_weight=1e-4 --n_layers=3 """
    "--eval_step=5 --stopping_step=4 --epochs=1000"
)
_STOCK_MODELS = {
    "LightGCN": "",
    "SGL": "--require_pow=False --ssl_tau=0.5 --drop_ratio=0.1 --ssl_weight=0.005",
    "NCL": "--require_pow=False --ssl_temp=0.1 --ssl_reg=1e-6 --alpha=1.5 --m_step=1",
}

# The dislikes reach the ranking by their weight in the interest loss, and by their graph, which
# gives the filter. Variant B has neither, and variants C and D have the weight alone.
_ABLATION = {
    "PANEGNN": "PANEGNN",
    "no layers": "PANEGNN:n_layers=0,disinterest_layers=0",
    "no layers over the likes": "PANEGNN:n_layers=0",
    "no layers over the dislikes": "PANEGNN:disinterest_layers=0",
    "the dislikes' graph, without their weight": "PANEGNN:dislike_weight=0",
    "D: the dislikes' weight, without the filter": "PANEGNN:variant=D",
    "C: D without the contrastive loss": "PANEGNN:variant=C",
    "B: the likes alone": "PANEGNN:variant=B",
    "A: the dislikes alone": "PANEGNN:variant=A",
}
_ABLATED = shlex.join(f"{label}={model}" for label, model in _ABLATION.items())


def _with_controls(model):
    return (
        f"{model} {model}:all_ratings=True {model}:bias_filter=True "
        f"{model}:all_ratings=True,bias_filter=True"
    )


_TUNED = (
    f"{_COMPARE} --trials 6 --models PANEGNN PANEGNN:all_ratings=True "
    f"PANEGNN:recipe=paper SiReN SGL NCL {_with_controls('LightGCN')} SignedEASE "
    f"{_with_controls('EASE')} {_ALS}"
)
_ML_1M_TIMED = "{data}/ml-1m-timed/ratings.csv"
_MOVIETWEETINGS = "{data}/movietweetings/ratings.csv --like_threshold 7"
_WINDOWS = {
    "retail": "{data}/retail/purchases.csv --cuts 40 60 85",
    "ml-1m-timed": _ML_1M_TIMED,
    "movietweetings": _MOVIETWEETINGS,
}
_ORDERED = ("ml-1m-ordered", "toys")
_IGMC = f"{_RUN} --model IGMC"

STUDIES = {
    **{name: f"{_FOLD_1} --models {models}" for name, models in FOLD_1_MODELS.items()},
    "folds": (
        f"{_COMPARE} --dataset ml-1m-fold{{fold}} --folds 5 --models PANEGNN "
        f"PANEGNN:all_ratings=True SignedEASE {_with_controls('EASE')} {_ALS} Pop"
    ),
    "tuned-ml-100k": f"{_TUNED} --dataset ml-100k --seeds 3",
    "tuned-amazon-music": f"{_TUNED} --dataset amazon-music --seeds 2",
    "ablation": (f"{_COMPARE} --dataset ml-1m-fold1 --refit=False --seeds 3 --models {_ABLATED}"),
    "ablation-sparse": f"{_COMPARE} --dataset amazon-music --seeds 3 --models {_ABLATED}",
    "leave-one-out": (
        f"{_COMPARE} --dataset ml-100k --signed=False --valid_metric=NDCG@10 "
        "--models PANEGNN SASRec:loss_type=CE EASE Pop"
    ),
    "sensitivity": (
        f"{_COMPARE} --dataset ml-100k --seeds 2 --epochs=40 --models paper=PANEGNN:recipe=paper "
        "--vary n_layers=1,2,4 feedback_factor=1,3,5 delta=0,0.05,0.5 reg_weight=0.005,0.05,0.2"
    ),
    "sigformer": (
        f"{_COMPARE} --dataset amazon-music epinions kuairec-binary --seeds 3 --models PANEGNN Pop"
    ),
    "yelp-defaults": f"{_RUN} --dataset yelp2018",
    **{
        f"window-{name}": f"next_window.py {words} --items {{data}}/{name}/items.csv"
        for name, words in _WINDOWS.items()
    },
    **{f"next-item-{name}": f"next_item.py {{data}}/{name}/log.csv" for name in _ORDERED},
    "behaviour-ml-1m-timed": f"behaviour.py {_ML_1M_TIMED}",
    "behaviour-movietweetings": f"behaviour.py {_MOVIETWEETINGS}",
    "unrated": (
        "unrated.py {data}/citeulike/log.csv {data}/toys/log.csv {data}/retail/purchases.csv "
        "{data}/ml-1m-timed/ratings.csv"
    ),
    "views-ml-1m-timed": f"events.py {_ML_1M_TIMED}",
    "views-movietweetings": f"events.py {_MOVIETWEETINGS}",
    "lastfm": "plays.py {data}/lastfm",
    **{f"stock-{name}": f"{_STOCK} --model {name} {own}" for name, own in _STOCK_MODELS.items()},
    "igmc-flixster": f"{_IGMC} --dataset flixster --max_nodes_per_hop=None --refit=True",
    "igmc-douban": f"{_IGMC} --dataset douban --max_nodes_per_hop=None --refit=True --epochs=12",
    "igmc-ml-100k-u1": (
        f"{_IGMC} --dataset ml-100k-u1 --max_nodes_per_hop=100 --epochs=30 --edge_dropout=0 "
        "--adjacent_rating_weight=0 --averaged_checkpoints=2"
    ),
    "igmc-source": (
        f"{_IGMC} --dataset ml-100k-u1 --config_files dataset_configs/igmc-transfer.yaml"
    ),
    "igmc-transfer": "transfer.py {all}/igmc-source/result.json --data_path {data}",
}
