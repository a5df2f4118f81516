"""The sampled softmax beside the exact one: accuracy, and training time to reach it."""

import time

from common import dataset_parser, job_for

from recbole_pane.settings.layers import usual_k


def train(arguments, softmax):
    """The test nDCG, and (seconds in training passes, validation score) at each check."""
    job = job_for(arguments, "PANEGNN", softmax=softmax)
    trainer, loaders = job.trainer(job.split())
    spent, stretch = [0.0], trainer._run

    def timed(*given):
        start = time.perf_counter()
        stretch(*given)
        spent.append(spent[-1] + time.perf_counter() - start)

    trainer._run = timed
    trainer.fit(loaders.train, loaders.valid, verbose=False, saved=False)
    curve = [
        (at, score) for at, (*_, score) in zip(spent[1:], trainer.progress.curve, strict=False)
    ]
    ndcg = trainer.evaluate(loaders.test)[f"ndcg@{usual_k(trainer.config['topk'])}"]
    print(
        f"{softmax}: test nDCG {ndcg}; passes {spent[-1]:.1f} s of "
        f"{trainer.progress.curve[-1][1]:.1f} s; "
        f"{1e3 * spent[-1] / trainer.progress.epochs_done:.0f} ms a pass"
    )
    return curve


def main():
    arguments = dataset_parser(__doc__, "ml-1m").parse_args()
    curves = {softmax: train(arguments, softmax) for softmax in ("exact", "sampled")}
    goal = 0.98 * max(score for _, score in curves["exact"])
    for softmax, curve in curves.items():
        reached = next((f"{at:.1f} s" for at, score in curve if score >= goal), "never")
        print(f"{softmax} reaches 98% of the exact path's best validation score: {reached}")


if __name__ == "__main__":
    main()
