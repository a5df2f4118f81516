"""How soon PANEGNN reaches the accuracy of `implicit`'s ALS. Both train on train + valid."""

import time

import scipy.sparse
import torch
from common import dataset_parser, job_for, seconds
from implicit.als import AlternatingLeastSquares
from recbole_pane.evaluation.metrics import PER_USER
from recbole_pane.evaluation.ranking import judge
from threadpoolctl import threadpool_limits

from recbole_pane.training.epochs import EpochRunner


def likes_matrix(rows, shape):
    likes = rows.likes
    return scipy.sparse.csr_matrix((torch.ones(len(likes)), (likes.users, likes.items)), shape)


def fitted_als(matrix):
    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(
            64, 30, alpha=1.5, iterations=15, use_gpu=False, random_state=0
        )
        als.fit(matrix, show_progress=False)
    return als


def main():
    arguments = dataset_parser(__doc__, "ml-1m").parse_args()
    job = job_for(arguments, "PANEGNN", use_gpu=False)
    train, valid, test = job.split()
    train.config = job.config()
    parts = [train.with_valid(valid), valid, test]
    matrix = likes_matrix(parts[0].rows, (train.user_num, train.item_num))
    als, als_seconds = fitted_als(matrix), seconds(lambda: fitted_als(matrix), 5)
    trainer, loaders = job.trainer(parts)

    def als_ranking(batch, k):
        scores = torch.from_numpy(als.user_factors[batch[0].users] @ als.item_factors.T)
        loaders.test.hide(scores, batch)
        return [scores.topk(k).indices]

    goal = float(PER_USER["ndcg"](judge(loaders.test, als_ranking)[0])[:, 9].mean())
    print(f"ALS: nDCG@10 {goal:.4f} in {als_seconds:.2f} s")
    runner, passes = EpochRunner(trainer.model, trainer.optimizer, loaders.train, trainer.config), 0
    while passes < trainer.epochs and (reached := trainer.measure(loaders.test)["ndcg@10"]) < goal:
        runner.run(passes)
        passes += 1
    start = time.perf_counter()
    trainer, loaders = job.trainer(parts)
    runner = EpochRunner(trainer.model, trainer.optimizer, loaders.train, trainer.config)
    for epoch in range(passes):
        runner.run(epoch)
    ours = time.perf_counter() - start
    print(
        f"PANEGNN: {reached:.4f} after {passes} passes, in {ours:.2f} s: "
        f"{ours / als_seconds:.1f}x ALS"
    )


if __name__ == "__main__":
    main()
