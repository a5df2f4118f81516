"""An epoch of each graph model beside stock RecBole's, and PANEGNN's whole command."""

import contextlib
import tempfile

from common import dataset_parser, epoch_seconds, in_new_process, job_for, run_recbole, seconds

EQUAL = {
    "LightGCN": {"n_layers": 3},
    "SGL": {"n_layers": 3},
    "NCL": {"n_layers": 3, "warm_up_step": 0, "m_step": 1},
    "NGCF": {},
}


def stock_epoch(arguments, model):
    """RecBole's own class, loader, sampler and trainer, on the same training likes."""
    from recbole.data.dataloader import TrainDataLoader
    from recbole.sampler import Sampler
    from recbole.utils import get_model, get_trainer

    job = job_for(arguments, model, train_batch_size=2048, **EQUAL[model])
    config, train = job.config(), job.split()[0]
    train.config = config
    loader = TrainDataLoader(config, train, Sampler("train", train).set_phase("train"), True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        stock = get_model(model)(config, train).to(config["device"])
        trainer = get_trainer(config["MODEL_TYPE"], model)(config, stock)

        def epoch(batches):
            if model == "NCL":
                stock.e_step()
            trainer._train_epoch(batches, 0)

        epoch([next(iter(loader))])
        return seconds(lambda: epoch(loader))


def our_epoch(arguments, model, settings, repeats=1):
    job = job_for(arguments, model, **settings)
    return epoch_seconds(*job.trainer(job.split()), repeats)


def our_evaluation(arguments):
    job = job_for(arguments, "PANEGNN", delta=0.9)
    trainer, loaders = job.trainer(job.split())
    return seconds(lambda: (trainer.model.train(), trainer.measure(loaders.test)), 9)


def main():
    parser = dataset_parser(__doc__, "ml-1m-fold1")
    parser.add_argument("--models", nargs="*", default=list(EQUAL))
    arguments = parser.parse_args()
    for model in arguments.models:
        stock = in_new_process(stock_epoch, arguments, model)
        ours = in_new_process(
            our_epoch, arguments, model, {"train_batch_size": 2048, **EQUAL[model]}
        )
        print(
            f"{model} epoch: stock {stock:.2f} s, ours {ours:.3f} s, {stock / ours:.1f}x",
            flush=True,
        )
    print(f"PANEGNN epoch: {1e3 * our_epoch(arguments, 'PANEGNN', {}, 30):.2f} ms")
    print(f"PANEGNN test evaluation: {1e3 * our_evaluation(arguments):.1f} ms")
    for model, settings in (("PANEGNN", {"recipe": "paper"}), ("SiReN", {})):
        epoch = in_new_process(our_epoch, arguments, model, settings)
        print(f"{model} {settings} epoch: {epoch:.2f} s")
    wall, memory, result = run_recbole(arguments, "--refit=False")
    print(f"PANEGNN command: {wall:.1f} s, {memory:.2f} GB; inside it {result['seconds']}")


if __name__ == "__main__":
    main()
