import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from modules.running_ridge import RunningRidge


def solved(features, targets, sizes, start, penalty=0.5):
    weight, bias = torch.nn.Parameter(start.clone()), torch.nn.Parameter(torch.zeros(()))
    ridge = RunningRidge(weight, bias, penalty)
    for rows, wanted in zip(features.split(sizes), targets.split(sizes), strict=True):
        with torch.autocast("cpu", torch.bfloat16):
            ridge.observe(rows, wanted)
            ridge.step()
    return weight.detach(), bias.detach()


@given(st.integers(0, 99), st.lists(st.integers(2, 9), min_size=2, max_size=5), st.booleans())
def test_any_batches_give_the_ridge_regression_of_all_rows(seed, sizes, from_earlier_weights):
    torch.manual_seed(seed)
    features, targets = 30 + torch.randn(sum(sizes), 12), torch.randn(sum(sizes))
    start = torch.randn(12) if from_earlier_weights else torch.zeros(12)
    weight, bias = solved(features, targets, sizes, start)
    rows = features.double().numpy()
    scaled, earlier = StandardScaler().fit_transform(rows), rows @ start.numpy()
    reference = Ridge(alpha=0.5 * len(rows)).fit(scaled, targets.numpy() - earlier)
    assert rows @ weight.numpy() + bias.item() == pytest.approx(earlier + reference.predict(scaled), abs=1e-3)


def test_constant_features_get_no_weight():
    features, targets = torch.ones(4, 3), torch.tensor([1.0, -1, 1, -1])
    assert not solved(features, targets, 2, torch.zeros(3))[0].any()
    features[:, 0] = targets
    assert solved(features, targets, 2, torch.zeros(3))[0].tolist() == pytest.approx([2 / 3, 0, 0], abs=1e-5)
