"""The checker on PyTorch's tensors and modules."""

import pytest

import gpuperf

torch = pytest.importorskip("torch")
F = torch.nn.functional
DTYPES = [torch.float32, torch.bfloat16, torch.float16]


def draw(device, *shapes, dtype=torch.float32):
    return lambda: tuple(torch.randn(shape, device=device, dtype=dtype) for shape in shapes)


def backward(attention):
    def gradients(q, k, v, grad):
        inputs = [x.detach().requires_grad_() for x in (q, k, v)]
        return torch.autograd.grad(attention(*inputs), inputs, grad)

    return gradients


def causal(q, k, v, diagonal=1):
    scores = q @ k.mT / q.shape[-1] ** 0.5
    future = torch.ones_like(scores, dtype=torch.bool).triu(diagonal)
    return scores.masked_fill(future, -torch.inf).softmax(-1) @ v


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("upcasts", [False, True])
def test_pytorchs_causal_attention_backward_is_ok(device, dtype, upcasts):
    def in_single(*inputs):
        return causal(*(x.float() for x in inputs)).to(inputs[0].dtype)

    shape = (1, 1, 48, 16) if device == "cpu" else (2, 4, 512, 64)
    reference = backward(in_single if upcasts else causal)
    inputs = draw(device, *[shape] * 4, dtype=dtype)
    fused = backward(lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True))
    gpuperf.assert_correct(fused, reference, inputs)
    assert not gpuperf.check(backward(lambda *qkv: causal(*qkv, 2)), reference, inputs)


@pytest.mark.parametrize("dtype", DTYPES)
def test_another_epsilon_is_found_behind_an_upcast_and_a_captured_weight(device, dtype):
    weight = torch.rand(256, device=device, dtype=dtype)

    def norm(x, epsilon=1e-6):
        wide = x.float()
        return weight * (wide * (wide.pow(2).mean(-1, True) + epsilon).rsqrt()).to(weight.dtype)

    inputs = draw(device, (16, 256), dtype=dtype)
    assert gpuperf.assert_correct(lambda x: F.rms_norm(x, (256,), weight, 1e-6), norm, inputs).error
    assert not gpuperf.check(lambda x: norm(x, 1e-5), norm, inputs)


class Renamed(torch.nn.Module):
    def __init__(self, has_bias=True):
        super().__init__()
        self.shift = torch.nn.Parameter(torch.randn(8))
        self.matrix, self.has_bias = torch.nn.Parameter(torch.randn(8, 20)), has_bias

    def forward(self, x):
        y = (x @ self.matrix.T + self.has_bias * self.shift).relu()
        return F.batch_norm(y, None, None, training=True)


def test_a_module_gets_the_references_weights_and_both_are_left_as_they_were(device):
    layers = torch.nn.Linear(20, 8), torch.nn.ReLU(), torch.nn.BatchNorm1d(8, affine=False)
    reference, mine = torch.nn.Sequential(*layers).to(device), Renamed().to(device)
    before = [{k: x.clone() for k, x in one.state_dict().items()} for one in (reference, mine)]
    gpuperf.assert_correct(mine, reference, draw(device, (64, 20)))
    assert not gpuperf.check(Renamed(has_bias=False).to(device), reference, draw(device, (64, 20)))
    for module, kept in zip((reference, mine), before, strict=True):
        torch.testing.assert_close(module.state_dict(), kept, rtol=0, atol=0)


def test_fp8_tensors(device):
    fp8 = torch.float8_e4m3fn

    def quantised(x, factor=1):
        return (x.float() * (factor * 448 / x.float().abs().max())).clamp(-448, 448).to(fp8)

    def product(a, b):
        return (a.float() @ b.float().T).bfloat16()

    inputs = draw(device, (32, 64), dtype=torch.bfloat16)
    gpuperf.assert_correct(
        lambda x: (x / (x.float().abs().max()[None, None] / 448)).clamp(-448, 448).to(fp8),
        quantised,
        inputs,
    )
    assert not gpuperf.check(lambda x: quantised(x, 0.9), quantised, inputs)
    inputs = tuple(x.to(fp8) for x in draw(device, (32, 64), (32, 64))())
    gpuperf.assert_correct(lambda a, b: a.bfloat16() @ b.bfloat16().T, product, inputs)
    assert not gpuperf.check(lambda a, b: product(a[:, 1:], b[:, 1:]), product, inputs)


def test_layouts_lists_and_other_arguments_are_passed_as_they_were(device):
    x = torch.randn(6, 10, device=device)
    inputs = [x.T, x[:, ::2].T], x[:1].expand(4, 10), torch.tensor([1, 3]), 0.5

    def reference(pair, expanded, rows, scale):
        return {"first": pair[0][rows] * scale, "rest": (pair[1].sum(), None, expanded + 1)}

    def mine(pair, expanded, rows, scale):
        assert [y.stride() for y in (*pair, expanded)] == [(1, 10), (2, 10), (0, 1)]
        return reference(pair, expanded, rows, scale)

    gpuperf.assert_correct(mine, reference, inputs)


def test_a_reference_that_asserts_on_its_domain_is_not_given_other_values(device):
    def loss(p, x):
        table = torch.arange(8.0, device=device)
        return F.binary_cross_entropy(p, p.flip(0)) + table[(x * 8).long()].sum()

    inputs = tuple(torch.rand(50, device=device) * 0.9 + 0.01 for _ in range(2))
    assert gpuperf.assert_correct(loss, loss, inputs).cases > 3


def test_a_contender_that_allows_tf32_loosens_no_limit_and_leaves_no_setting(device):
    seen = []

    def reference(a, b):
        seen.append(torch.get_float32_matmul_precision())
        return a @ b

    def mine(a, b):
        torch.set_float32_matmul_precision("high")
        return (a.view(torch.int32) & -8192).view(a.dtype) @ b

    inputs = draw(device, (64, 128), (128, 64))
    assert "less precise than fp32" in gpuperf.check(mine, reference, inputs).reason
    gpuperf.assert_correct(mine, reference, inputs, arithmetic="tf32")
    assert {*seen, torch.get_float32_matmul_precision()} == {"highest"}


def test_the_callers_random_state_stays_and_a_seed_replays(device):
    def state():
        return torch.get_rng_state() if device == "cpu" else torch.cuda.get_rng_state()

    inputs = draw(device, (40,))
    inputs()
    before = state()
    first, again, other = (gpuperf.check(torch.sin, torch.cos, inputs, seed=x) for x in (3, 3, 4))
    assert torch.equal(state(), before) and torch.get_default_dtype() == torch.float32
    assert first.reason == again.reason and not torch.equal(first.inputs[0], other.inputs[0])


def test_timing_compares_with_the_reference(device):
    result = gpuperf.check(torch.neg, lambda x: 0 - x, draw(device, (1000,)), timed=True)
    assert result.launch == {"cpu": "eager"}.get(device, "queued")
    assert result.time_s > 0 and f"{result.speedup:.3g} times" in str(result)


@pytest.mark.gpu
def test_work_on_a_side_stream_is_not_timed_as_if_it_were_queued():
    side = torch.cuda.Stream()

    def mine(x):
        with torch.cuda.stream(side):
            return -x

    inputs = draw("cuda", (1 << 20,))
    assert gpuperf.assert_correct(mine, torch.neg, inputs, timed=True).launch == "eager"


class Plain(torch.nn.LayerNorm):
    def forward(self, x):
        return F.layer_norm(x, self.normalized_shape)


class Transposed(torch.nn.Linear):
    def __init__(self, *sides):
        super().__init__(*sides)
        self.weight.data = self.weight.data.T.contiguous()

    def forward(self, x):
        return x @ self.weight + self.bias


def test_default_weights_hide_no_kernel_that_ignores_them(device):
    reference, inputs = torch.nn.LayerNorm(32).to(device), draw(device, (8, 32))
    gpuperf.assert_correct(torch.nn.LayerNorm(32).to(device), reference, inputs)
    assert not gpuperf.check(Plain(32).to(device), reference, inputs)
    assert (reference.weight == 1).all()


def test_weights_that_come_from_the_same_seed_keep_their_own_order():
    reference, mine = (torch.manual_seed(1) and x(9, 9) for x in (torch.nn.Linear, Transposed))
    gpuperf.assert_correct(mine, reference, draw("cpu", (4, 9)))


def test_large_weights_with_equal_moments_are_still_told_apart():
    reference, mine = torch.nn.Linear(64, 64), torch.nn.Linear(64, 64)
    mine.weight.data = reference.weight.data.clone()
    mine.weight.data[3, 4] *= -1
    gpuperf.assert_correct(mine, reference, draw("cpu", (4, 64)))


def test_layers_are_matched_in_order_where_their_numbers_differ():
    def layers(*between):
        return torch.nn.Sequential(*(x for _ in "123" for x in (torch.nn.Linear(6, 6), *between)))

    gpuperf.assert_correct(layers(), layers(torch.nn.Identity()), draw("cpu", (4, 6)))


def test_what_a_function_captures_is_left_as_it_was():
    norm, weight = torch.nn.BatchNorm1d(5), torch.nn.Parameter(torch.randn(5))

    def gradient(x):
        x = x.detach().requires_grad_()
        (norm(x) * weight).pow(3).sum().backward()
        return x.grad

    gpuperf.assert_correct(gradient, gradient, draw("cpu", (30, 5)))
    assert (weight.grad, norm.weight.grad, int(norm.num_batches_tracked)) == (None, None, 0)


def test_a_reference_that_writes_only_on_other_inputs_harms_none(device):
    x = torch.rand(64, device=device)
    assert "centred" in gpuperf.check(torch.clone, torch.nn.ReLU(inplace=True), (x,)).reason

    def clipped(g):
        if (norm := g.norm()) > 20:
            g *= 20 / norm
        return norm

    before = x.clone()
    gpuperf.assert_correct(lambda g: clipped(g), clipped, (x,), mutates="g")
    assert not gpuperf.check(torch.norm, clipped, (x,), mutates="g") and torch.equal(x, before)


def test_a_float32_output_of_16_bit_inputs_is_held_to_float32(device):
    def total(x):
        return x.float().sum(1)

    inputs = draw(device, (64, 300), dtype=torch.bfloat16)
    gpuperf.assert_correct(lambda x: total(x.flip(1)), total, inputs)
    assert not gpuperf.check(lambda x: x.sum(1).float(), total, inputs)
    gpuperf.assert_correct(lambda x: x.sum(1).float(), total, inputs, arithmetic="bf16")


def test_angles_from_whole_positions_may_be_rounded_otherwise(device):
    exponents = torch.arange(32, device=device) / 32

    def table(positions, base=10000.0):
        return (positions[:, None] / base**exponents).sin()

    def by_exponential(positions):
        return (positions[:, None] * (exponents * -9.210340371976184).exp()).sin()

    inputs = (torch.arange(512, device=device),)
    gpuperf.assert_correct(by_exponential, table, inputs)
    assert not gpuperf.check(lambda positions: table(positions, 10010.0), table, inputs)


@pytest.mark.parametrize(
    "reference",
    [
        lambda x: x.masked_fill(x < 0, torch.finfo(x.dtype).min),
        lambda x: F.rms_norm(x / 1e4, (32,)),
        lambda x: x * torch.rand(32, generator=torch.Generator().manual_seed(0)),
    ],
)
def test_float64_changes_nothing_of_a_reference_but_its_precision(reference):
    gpuperf.assert_correct(reference, reference, draw("cpu", (8, 32)))


def test_a_dict_is_compared_by_its_keys():
    def reference(x):
        return {"a": x + 1, "b": x * 2}

    inputs = draw("cpu", (9,))
    gpuperf.assert_correct(lambda x: {"b": x * 2, "a": x + 1}, reference, inputs)
    assert not gpuperf.check(lambda x: {"b": x + 1, "a": x * 2}, reference, inputs)


def test_the_inputs_are_widened_once_for_each_run_in_float64(monkeypatch):
    from gpuperf.checking import torch_modes

    widened, copied = torch_modes._InDouble.widened, []

    def noting(mode, x):
        copied.extend([x] * (torch.is_tensor(x) and x.dtype == torch.float32))
        return widened(mode, x)

    monkeypatch.setattr(torch_modes._InDouble, "widened", noting)
    gpuperf.assert_correct(
        lambda a, b: (a - b).pow(2).mean(), F.mse_loss, draw("cpu", (99,), (99,))
    )
    assert not copied
