"""The command behind every accuracy figure. results.py runs them.

In a command, {data} is the folder of the data sets, {out} is the study's own folder, {all} is
the folder of all the studies, and {here} is this file's.
"""

_COMPARE = "recbole-pane compare --data_path {data} --output {out}"
_RUN = "run_recbole --data_path {data} --checkpoint_dir {out} --result_file {out}/result.json"

# The slow models get one study each, so that a machine can take them one at a time.
_FOLD_1 = f"{_COMPARE} --dataset ml-1m-fold1 --refit=False --valid_metric=NDCG@10 --stopping_step=3"
_SLOW = "--eval_step=2 --epochs=60"


def _with_controls(model):
    return (
        f"{model} {model}:all_ratings=True {model}:bias_filter=True "
        f"{model}:all_ratings=True,bias_filter=True"
    )


_TUNED = (
    f"{_COMPARE} --trials 6 --models PANEGNN PANEGNN:all_ratings=True "
    f"PANEGNN:recipe=paper SiReN SGL NCL {_with_controls('LightGCN')} SignedEASE "
    f"{_with_controls('EASE')}"
)
_ML_1M_TIMED = "{data}/ml-1m-timed/ratings.csv"
_MOVIETWEETINGS = "{data}/movietweetings/ratings.csv --like_threshold 7"
_TUNE_YELP = "recbole-pane tune --data_path {data} --output {out} --dataset yelp2018"
_IGMC = f"{_RUN} --model IGMC"

STUDIES = {
    "fold1-fast": f"{_FOLD_1} --models PANEGNN EASE SignedEASE",
    "fold1-paper": f"{_FOLD_1} {_SLOW} --models paper=PANEGNN:recipe=paper",
    "fold1-SiReN": f"{_FOLD_1} {_SLOW} --models SiReN",
    "fold1-LightGCN": f"{_FOLD_1} --eval_step=5 --models LightGCN",
    "fold1-SGL": f"{_FOLD_1} {_SLOW} --models SGL",
    "fold1-SGL-mild": (
        f"{_FOLD_1} {_SLOW} --models mild=SGL:ssl_tau=0.5,ssl_weight=0.005,train_batch_size=4096"
    ),
    "fold1-NCL": f"{_FOLD_1} {_SLOW} --models NCL",
    "folds": (
        f"{_COMPARE} --dataset ml-1m-fold{{fold}} --folds 5 --models PANEGNN "
        f"PANEGNN:all_ratings=True SignedEASE {_with_controls('EASE')} Pop"
    ),
    "tuned-ml-100k": f"{_TUNED} --dataset ml-100k --seeds 3",
    "tuned-amazon-music": f"{_TUNED} --dataset amazon-music --seeds 2",
    "ablation": (
        f"{_COMPARE} --dataset ml-100k --seeds 3 --models PANEGNN PANEGNN:variant=A "
        "PANEGNN:variant=B PANEGNN:variant=C PANEGNN:variant=D"
    ),
    "sensitivity": (
        f"{_COMPARE} --dataset ml-100k --seeds 2 --epochs=40 --models paper=PANEGNN:recipe=paper "
        "--vary n_layers=1,2,4 feedback_factor=1,3,5 delta=0,0.05,0.5 reg_weight=0.005,0.05,0.2"
    ),
    "sigformer": (
        f"{_COMPARE} --dataset amazon-music epinions kuairec-binary --seeds 3 --models PANEGNN Pop"
    ),
    "yelp-defaults": f"{_RUN} --dataset yelp2018",
    "yelp-tuned": f"{_TUNE_YELP} --trials 6",
    "yelp-log-space": f"{_TUNE_YELP} --trials 12 --space {{here}}/log_space.yaml",
    "window-ml-1m-timed": f"next_window.py {_ML_1M_TIMED}",
    "window-movietweetings": f"next_window.py {_MOVIETWEETINGS}",
    "behaviour-ml-1m-timed": f"behaviour.py {_ML_1M_TIMED}",
    "behaviour-movietweetings": f"behaviour.py {_MOVIETWEETINGS}",
    "views-ml-1m-timed": f"events.py {_ML_1M_TIMED}",
    "views-movietweetings": f"events.py {_MOVIETWEETINGS}",
    "lastfm": "plays.py {data}/lastfm",
    "stock-lightgcn": (
        f"{_RUN} --model LightGCN --dataset ml-1m --signed=False --train_batch_size=4096 "
        """--val_interval='{rating: "[3,inf)"}' --learning_rate=0.002 --reg_weight=1e-4 """
        "--eval_step=5 --stopping_step=4"
    ),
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
