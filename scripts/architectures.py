"""Edge classifiers as their users would write them, and graphs to train them on."""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import MLP, EdgeConv, MessagePassing
from torch_geometric.utils import scatter

from trackfpga.detectors.graph_files.pyg import graphs_of_pyg
from trackfpga.methods.method import score_graphs


def mlp(*sizes, activation=nn.ReLU):
    layers = [own for pair in pairwise(sizes) for own in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


class InteractionNet(MessagePassing):
    def __init__(self, node_features=3, edge_features=2, width=8):
        super().__init__(aggr="add")
        self.relational = mlp(2 * node_features + edge_features, width, edge_features)
        self.object = mlp(node_features + edge_features, width, node_features)
        self.output = mlp(2 * node_features + edge_features, width, 1)

    def forward(self, x, edge_index, edge_attr):
        x = self.propagate(edge_index, x=x, edge_attr=edge_attr)
        return torch.sigmoid(self.output(torch.cat([x[edge_index[1]], x[edge_index[0]], self.E], dim=1)))

    def message(self, x_i, x_j, edge_attr):
        self.E = self.relational(torch.cat([x_i, x_j, edge_attr], dim=1))
        return self.E

    def update(self, aggr_out, x):
        return self.object(torch.cat([x, aggr_out], dim=1))


class EdgeConvNet(nn.Module):
    """It takes no edge features."""

    def __init__(self, node_features=3, width=8):
        super().__init__()
        self.conv = EdgeConv(MLP([2 * node_features, width, width], dropout=0.1))
        self.head = MLP([2 * node_features + 2 * width, width, 1], act="leaky_relu", norm=None)

    def forward(self, x, edge_index):
        x = torch.cat([x, F.relu(self.conv(x, edge_index))], -1)
        row, col = edge_index
        return self.head(torch.cat([x[row], x[col]], -1)).squeeze(-1)


class ResidualNet(nn.Module):
    """LayerNorm, shared rounds, and sums at both ends."""

    def __init__(self, node_features=3, edge_features=2, width=8, rounds=2):
        super().__init__()

        def block(inputs):
            return nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width), nn.SiLU())

        self.rounds = rounds
        self.node_encoder = nn.Linear(node_features, width)
        self.edge_encoder = nn.Linear(2 * node_features + edge_features, width)
        self.edge_network = block(3 * width)
        self.node_network = block(2 * width)
        self.classifier = mlp(3 * width, width, 1)

    def forward(self, x, edge_index, edge_attr):
        start, end = edge_index
        e = self.edge_encoder(torch.cat([x[start], x[end], edge_attr], dim=1)).relu()
        x = self.node_encoder(x).relu_()
        for _ in range(self.rounds):
            messages = scatter(e, end, dim=0, dim_size=x.shape[0]) + scatter(e, start, dim=0, dim_size=len(x))
            x = x + self.node_network(torch.cat([x, messages], dim=-1))
            e = e + self.edge_network(torch.cat([x[start], x[end], e], dim=-1))
        return self.classifier(torch.cat([x[start], x[end], e], dim=1)).view(-1)


class AttentionNet(nn.Module):
    """Each message is weighted by its edge's score."""

    def __init__(self, node_features=3, width=8):
        super().__init__()
        both = node_features + width
        self.input_network = nn.Sequential(nn.Linear(node_features, width), nn.Tanh())
        self.edge_network = nn.Sequential(mlp(2 * both, width, 1, activation=nn.Tanh), nn.Sigmoid())
        self.node_network = nn.Sequential(nn.Linear(3 * both, width), nn.Tanh())

    def forward(self, data):
        start, end = data.edge_index
        h = torch.cat([self.input_network(data.x), data.x], dim=-1)
        e = self.edge_network(torch.cat([h[start], h[end]], dim=1))
        incoming = torch.zeros_like(h).index_add_(0, end, e * h[start])
        outgoing = torch.zeros_like(h).scatter_add(0, start[:, None].expand(-1, h.size(1)), e * h[end])
        h = torch.cat([self.node_network(torch.cat([incoming, outgoing, h], dim=1)), data.x], dim=-1)
        return self.edge_network(torch.cat([h[start], h[end]], dim=1)).squeeze(-1)


class Convolution(MessagePassing):
    def __init__(self, inputs, edge_features, width, **options):
        super().__init__(**options)
        self.layers = nn.Sequential(
            nn.Linear(2 * inputs + edge_features, width), nn.BatchNorm1d(width), nn.LeakyReLU(0.1)
        )
        self.root = nn.Linear(inputs, width)

    def forward(self, x, edge_index, edge_attr):
        return self.root(x) + self.propagate(edge_index, x=x, edge_attr=edge_attr)

    def message(self, x_i, x_j, edge_attr):
        return self.layers(torch.cat([x_i, x_j - x_i, edge_attr], 1))


class MeanNet(nn.Module):
    aggr = "mean"

    def __init__(self, node_features=3, edge_features=2, width=8):
        super().__init__()
        flows = {"source_to_target": node_features, "target_to_source": width}
        self.convs = nn.ModuleList(
            Convolution(inputs, edge_features, width, aggr=self.aggr, flow=flow)
            for flow, inputs in flows.items()
        )
        self.head = mlp(2 * width + edge_features, width, 1)

    def forward(self, x, edge_index, edge_attr):
        for conv in self.convs:
            x = F.dropout(conv(x, edge_index, edge_attr), 0.05, self.training)
        ends = [x.index_select(0, own) for own in edge_index]
        return self.head(torch.cat([*ends, edge_attr], 1))


class MaxNet(MeanNet):
    aggr = "max"


SIX = (InteractionNet, EdgeConvNet, ResidualNet, AttentionNet, MeanNet, MaxNet)


def toy_graphs(count, seed=0, tracks=5, layers=4):
    """Straight tracks through layers, with an edge between any two near hits. The features differ in size."""
    generator = torch.Generator().manual_seed(seed)
    graphs = []
    for _ in range(count):
        pid = torch.arange(tracks).repeat(layers)
        layer = torch.arange(layers).repeat_interleave(tracks)
        slope = torch.rand(2, tracks, generator=generator)[:, pid] - 0.5
        measured = slope + 0.03 * torch.randn(slope.shape, generator=generator)
        x = torch.stack([measured[0], 8 * measured[1], layer + 1.0], 1)
        near = (layer[None] - layer[:, None] == 1) & ((measured[0, None] - measured[0, :, None]).abs() < 0.3)
        edge_index = near.nonzero().T
        sender, receiver = edge_index
        labels = (pid[sender] == pid[receiver]).to(x.dtype)
        graphs.append(Data(x=x, edge_index=edge_index, edge_attr=(x[receiver] - x[sender])[:, :2], y=labels))
    return graphs


def outputs(module, graph):
    arguments = {EdgeConvNet: (graph.x, graph.edge_index), AttentionNet: (graph,)}
    return module(*arguments.get(type(module), (graph.x, graph.edge_index, graph.edge_attr))).ravel()


def scores(module, graph):
    result = outputs(module, graph)
    return result if isinstance(module, InteractionNet | AttentionNet) else result.sigmoid()


def in_our_order(values_of, graphs):
    """Return a number for each edge, sorted by receiver within each graph."""
    with torch.no_grad():
        return np.concatenate([values_of(one)[one.edge_index[1].argsort(stable=True)] for one in graphs])


def scored(model, graphs, backend):
    return score_graphs(model, {0: graphs_of_pyg(graphs)}, backend)[0].values


def trained(kind, graphs, steps=60, **arguments):
    torch.manual_seed(0)
    module = kind(**arguments)
    batch = Batch.from_data_list(graphs)
    optimizer = torch.optim.Adam(module.parameters(), 0.03)
    for _ in range(steps):
        optimizer.zero_grad()
        F.binary_cross_entropy(scores(module, batch), batch.y).backward()
        optimizer.step()
    return module.eval()
