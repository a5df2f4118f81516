"""An IGMC epoch beside per-pair SciPy extraction with PyTorch Geometric's RGCNConv."""

from itertools import islice

import numpy as np
import scipy.sparse
import torch
from common import dataset_parser, job_for, seconds
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import RGCNConv
from torch_geometric.utils import dropout_edge


def extract(by_user, by_item, user, item, cap):
    def around(matrix, node, other):
        near = matrix.indices[matrix.indptr[node] : matrix.indptr[node + 1]]
        return np.r_[other, np.random.permutation(near[near != other])[:cap]]

    users, items = around(by_item, item, user), around(by_user, user, item)
    block = by_user[users][:, items].tocoo()
    keep = (block.row > 0) | (block.col > 0)
    ends = torch.from_numpy(np.stack([block.row[keep], block.col[keep] + len(users)])).long()
    labels = torch.tensor([0] + [2] * (len(users) - 1) + [1] + [3] * (len(items) - 1))
    relations = torch.from_numpy(block.data[keep] - 1).repeat(2)
    return Data(
        x=torch.eye(4)[labels], edge_index=torch.cat([ends, ends.flip(0)], 1), edge_type=relations
    )


class Peer(nn.Module):
    def __init__(self, n_relations):
        super().__init__()
        self.layers = nn.ModuleList(
            RGCNConv(n, 32, n_relations, num_bases=4) for n in (4, 32, 32, 32)
        )
        self.head = nn.Sequential(nn.Linear(256, 128), nn.ReLU(), nn.Dropout(), nn.Linear(128, 1))

    def forward(self, batch):
        (edges, kept), states = dropout_edge(batch.edge_index, 0.2), [batch.x]
        for layer in self.layers:
            states.append(layer(states[-1], edges, batch.edge_type[kept]).tanh())
        joined = torch.cat(states[1:], 1)
        return self.head(torch.cat([joined[batch.x[:, side] == 1] for side in (0, 1)], 1))[:, 0]


def main():
    parser = dataset_parser(__doc__, "ml-100k")
    parser.add_argument("--batches", type=int, help="time only so many, and scale to an epoch")
    arguments = parser.parse_args()
    job = job_for(arguments, "IGMC")
    trainer, loaders = job.trainer(job.split())
    config, rows, scale = trainer.config, loaders.train.dataset.rows, trainer.model.scale
    shape = trainer.model.n_users, trainer.model.n_items
    entries = scale.relations(rows.ratings) + 1, (rows.users, rows.items)
    by_user = scipy.sparse.csr_matrix(entries, shape)
    by_item, peer = by_user.tocsc(), Peer(len(scale.levels)).to(trainer.device)
    optimiser = torch.optim.Adam(peer.parameters())

    def peer_step(batch):
        pairs = zip(batch["user_id"].tolist(), batch["item_id"].tolist(), strict=True)
        graphs = [extract(by_user, by_item, *pair, config["max_nodes_per_hop"]) for pair in pairs]
        optimiser.zero_grad()
        nn.functional.mse_loss(
            peer(Batch.from_data_list(graphs).to(trainer.device)), batch["rating"]
        ).backward()
        optimiser.step()

    batches = list(islice(loaders.train, arguments.batches))
    our_step = trainer.runner(loaders.train)._step

    def epoch(step):
        step(batches[0])
        return (
            seconds(lambda: [step(batch) for batch in batches]) * len(loaders.train) / len(batches)
        )

    theirs, ours = epoch(peer_step), epoch(our_step)
    print(
        f"{arguments.dataset} epoch: peer {theirs:.1f} s, ours {ours:.2f} s, {theirs / ours:.1f}x"
    )


if __name__ == "__main__":
    main()
