"""gpuperf.linalg on tensors, beside PyTorch's own calls. On a GPU our kernels take every call."""

from functools import partial

import numpy as np
import pytest

import gpuperf
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.linalg import lstsq, matmul, qr

torch = pytest.importorskip("torch")
close = partial(torch.testing.assert_close, rtol=1e-9, atol=1e-9)
gpu = pytest.mark.gpu
both_dtypes = pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)


@pytest.fixture
def normal(device, request):
    if device == "cuda":
        request.getfixturevalue("card")
    torch.manual_seed(0)
    return lambda *shape, dtype=torch.float64, **keys: torch.randn(
        shape, dtype=dtype, device=device, **keys
    )


def by_operator(a, b):
    """A named arithmetic takes the operator on any device."""
    return matmul(a, b, arithmetic="fp64")


def factors(a):
    return torch.ops.gpuperf.qr(a) if a.is_cpu else qr(a)


def by_pinv(a, b):
    return torch.linalg.pinv(a, rtol=1e-12) @ b


@pytest.fixture(autouse=True)
def _registered():
    import gpuperf.linalg.operators  # noqa: F401


PAIRS = {
    "matmul": (by_operator, torch.matmul, [(2, 5, 4), (4, 3)]),
    "qr": (factors, torch.linalg.qr, [(7, 3)]),
    "lstsq": (lstsq, by_pinv, [(2, 7, 3), (7, 2)]),
}
each_function = pytest.mark.parametrize(("ours", "theirs", "shapes"), PAIRS.values(), ids=PAIRS)


def flat(found):
    return [*found] if isinstance(found, tuple) else [found]


@each_function
@pytest.mark.parametrize(
    "view", [lambda x: x, torch.conj, lambda x: x.conj().imag, lambda x: x.real]
)
def test_tensors_give_tensors_and_lazy_views_are_read_as_they_look(
    normal, ours, theirs, shapes, view
):
    given = [view(normal(*shape, dtype=torch.complex128)) for shape in shapes]
    close(flat(ours(*given)), flat(theirs(*given)))


def test_a_lazily_negated_element_keeps_its_sign(normal):
    x = torch.tensor([[1 + 2j]], device=normal().device).conj().imag
    one = torch.ones_like(x)
    assert [float(y) for y in (matmul(x, one), qr(x).R, lstsq(one, x))] == [-2, -2, -2]
    out = torch.zeros(1, 1, dtype=torch.complex64, device=x.device).conj().imag
    assert float(matmul(x, one, out)) == -2


@both_dtypes
@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        *((by_operator, x) for x in ([(2, 3, 2), (2, 2)], [(3,), (2, 3, 2)], [(2, 3), (3,)])),
        *((factors, [x]) for x in ((4, 2), (2, 3, 3), (2, 4))),
        *((lstsq, x) for x in ([(4, 2), (4,)], [(2, 2, 3), (2, 1)])),
    ],
)
def test_gradients_match_finite_differences_twice_over(normal, function, shapes, dtype):
    given = [normal(*shape, dtype=dtype, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(function, given, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, given, fast_mode=True)


def test_the_gradient_of_a_deficient_system_is_that_of_the_pseudo_inverse(normal):
    a, b = (x.requires_grad_() for x in (normal(6, 2) @ normal(2, 4), normal(6, 2)))
    grad = partial(torch.autograd.grad, inputs=(a, b), grad_outputs=normal(4, 2))
    close(grad(lstsq(a, b, 1e-12)), grad(by_pinv(a, b)))


def test_r_alone_has_a_gradient(normal):
    a = normal(6, 3, requires_grad=True)
    ours, theirs = partial(qr, mode="r"), lambda x: torch.linalg.qr(x).R
    close(*(torch.autograd.grad(f(a).sum(), a) for f in (ours, theirs)))
    close(*(torch.func.jacfwd(f)(a.detach()) for f in (ours, theirs)))


@each_function
def test_a_result_may_be_written_to_under_autograd(normal, ours, theirs, shapes):
    given = [normal(*shape, requires_grad=True) for shape in shapes]
    assert all(x.mul_(2).requires_grad for x in flat(ours(*given)))


@pytest.mark.parametrize("keys", [{}, {"beta": 2.0}, {"arithmetic": "fp64"}], ids=str)
def test_writing_to_what_autograd_has_saved_makes_backward_raise(normal, keys):
    weight, saved, a = normal(4, 4, requires_grad=True), normal(4, 4), normal(4, 4)
    loss = (weight * saved).sum()
    assert matmul(a, a, saved, **keys) is saved
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(RuntimeError, match="don't support automatic differentiation"):
        matmul(weight, a, saved, **keys)


def test_an_out_may_be_a_factor_and_a_zero_hides_a_nan(normal):
    a, b = normal(40, 40), normal(40, 40)
    expected = a @ b
    close(matmul(torch.from_dlpack(a), b, torch.from_dlpack(a)), expected)
    close(matmul(b, b, torch.full_like(a, torch.nan), alpha=2), 2 * b @ b)
    close(matmul(a * torch.nan, b, b.clone(), alpha=0, beta=3), 3 * b)


@each_function
def test_vmap_and_the_other_transforms(normal, ours, theirs, shapes):
    ours = qr if ours is factors else ours
    first, *others = (normal(*shape) for shape in shapes)
    many = normal(*shapes[0], 3)
    dims = -1, *[None] * len(others)
    close(*(flat(torch.vmap(f, dims)(many, *others)) for f in (ours, theirs)))
    for transform in (torch.func.jacrev, torch.func.jacfwd):
        close(*(flat(transform(f)(first, *others)) for f in (ours, theirs)))
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(first, torch.ones_like(first))
        unpack = torch.autograd.forward_ad.unpack_dual
        close(*(unpack(flat(f(dual, *others))[0]).tangent for f in (ours, theirs)))


def test_one_graph_of_the_compiler_holds_all_three_and_their_gradients(normal):
    def model(a, b, functions):
        multiply, factor, solve = functions
        q, r = factor(multiply(a, a.mT @ a))
        return solve(q @ r, b).square().sum() + matmul(b.mT, b, alpha=2).sum()

    compiled = torch.compile(
        model, fullgraph=True, backend="aot_eager" if normal().is_cpu else "inductor"
    )
    for rows in (9, 12):  # The second has symbolic sizes.
        given = normal(rows, 3, requires_grad=True), normal(rows, 2, requires_grad=True)
        found = compiled(*given, (by_operator, qr, lstsq))
        expected = model(*given, (torch.matmul, torch.linalg.qr, by_pinv))
        close(*([x, *torch.autograd.grad(x, given)] for x in (found, expected)))


def test_sizes_stay_symbolic_and_an_export_holds_the_operators(normal):
    class Model(torch.nn.Module):
        def forward(self, a):
            return lstsq(qr(a).Q, by_operator(a, matmul(a.mT, a)))

    rows = torch.export.Dim("rows", min=8)
    exported = torch.export.export(Model(), (normal(9, 3),), dynamic_shapes=[{0: rows}])
    assert all(f"gpuperf.{name}" in str(exported.graph) for name in ("matmul", "lstsq"))
    close(exported.module()(a := normal(50, 3)), Model()(a))


@pytest.mark.parametrize("name", ["qr", "lstsq"])
def test_autocast_takes_no_digits_from_a_gradient(normal, name):
    ours, _, shapes = PAIRS[name]
    given = [normal(*shape, dtype=torch.float32, requires_grad=True) for shape in shapes]
    expected = torch.autograd.grad(flat(ours(*given))[0].sum(), given)
    with torch.autocast(given[0].device.type, torch.bfloat16):
        found = torch.autograd.grad(flat(ours(*given))[0].sum(), given)
    torch.testing.assert_close(found, expected)


def test_the_operators_keep_pytorchs_rules(normal):
    a, b = normal(2, 5, 3, requires_grad=True), normal(2, 5, 2)
    ops, rules = torch.ops.gpuperf, ("test_schema", "test_autograd_registration", "test_faketensor")
    for op, arguments in [
        (ops.matmul, (a.mT, b)),
        *((ops.qr, (x, with_q)) for x in (a, a[0], a.mT) for with_q in (True, False)),
        *((ops.lstsq, (a, b, 1e-12, full)) for full in (True, False)),
    ]:
        assert {*torch.library.opcheck(op, arguments, test_utils=rules).values()} == {"SUCCESS"}


@pytest.mark.parametrize("mode", ["reduced", "complete", "r", "raw"])
@pytest.mark.parametrize("shape", [(9, 4), (4, 9), (2, 3, 5, 5), (0, 3), (2, 3, 0)], ids=str)
def test_qr_has_numpys_modes(normal, mode, shape):
    a = normal(*shape)
    expected = np.linalg.qr(a.cpu().numpy(), mode)
    close([x.cpu() for x in flat(qr(a, mode))], [*map(torch.from_numpy, flat(expected))])


def test_what_has_no_kernel_and_what_is_bad_go_as_in_pytorch(normal):
    a = normal(3, 3)
    assert matmul(a.half(), a.half()).dtype == torch.float16
    assert matmul(a[0], a[0]).shape == ()
    with torch.autocast(a.device.type, torch.bfloat16):
        assert matmul(a.float(), a.float()).dtype == torch.bfloat16
        assert matmul(a.float(), a.float(), arithmetic="fp32").dtype == torch.float32
        assert lstsq(a.float(), a.float()).dtype == torch.float32
        assert matmul(a.float(), a.float(), a.float()).dtype == torch.float32
    with torch.no_grad():
        close(matmul(torch.nn.Parameter(a), a, a.new_empty(0)), a @ a)
    close(matmul(a.to_sparse(), a), a @ a)
    for call in (
        lambda: matmul(a, a.float()),
        lambda: matmul(a, a[:2]),
        lambda: matmul(a, np.ones((3, 3))),
        lambda: qr(a[0]),
        lambda: lstsq(a, a.float()),
        lambda: lstsq(a, a[:2]),
    ):
        with pytest.raises(RuntimeError) as caught:
            call()
        assert isinstance(caught.value, gpuperf.UsageError)


CALLS = {
    "matmul": (matmul, [(1024, 4096), (4096, 256)]),
    "stack": (qr, [(64, 100, 70)]),
    "tall": (qr, [(20000, 40)]),
    "tree": (lstsq, [(20000, 8), (20000, 2)]),
    "many_columns": (lstsq, [(2000, 200), (2000, 2)]),
}
each_route = pytest.mark.parametrize(("function", "shapes"), CALLS.values(), ids=CALLS)


def drawn(shapes, dtype="float32"):
    return [torch.randn(shape, dtype=getattr(torch, dtype), device="cuda") for shape in shapes]


@gpu
@each_route
def test_a_side_stream_orders_the_call_between_its_neighbours(card, cupy, function, shapes):
    given = drawn(shapes)
    expected, late = flat(function(*given)), [torch.zeros_like(x) for x in given]
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(20_000_000)
        found = [x.clone() for x in flat(function(*map(torch.Tensor.copy_, late, given)))]
    torch.cuda.synchronize()
    assert all(map(torch.equal, found, expected))


@gpu
@each_route
@pytest.mark.parametrize("dtype", BLAS_DTYPES[::3])
def test_a_graph_owns_its_memory_and_cupys_pool_is_not_used(card, cupy, function, shapes, dtype):
    given, graph = drawn(shapes, dtype), torch.cuda.CUDAGraph()
    with cupy.cuda.using_allocator((pool := cupy.cuda.MemoryPool()).malloc):
        # PyTorch makes its handles at a first call, which it cannot do in a graph.
        torch.linalg.solve_triangular(*torch.linalg.qr(given[0][..., :2, :2])[::-1], upper=True)
        given[0].mT @ given[0]
        with torch.cuda.graph(graph):
            found = flat(function(*given))
    assert pool.total_bytes() == 0
    bystanders = [torch.ones(1 << bits, device="cuda") for bits in range(6, 25) for _ in range(3)]
    for _ in range(2):
        for x in given:
            x.normal_()
        graph.replay()
        torch.testing.assert_close(found, flat(function(*given)), rtol=1e-3, atol=1e-3)
    assert all((x == 1).all() for x in bystanders)


@gpu
def test_a_graph_finds_the_rank_of_each_replay(card):
    (a, b), graph = drawn([(3, 500, 6), (3, 500, 1)], "float64"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x = lstsq(a, b)
    a[1, :, 2] = a[1, :, 0]
    graph.replay()
    close(x, by_pinv(a, b))


@gpu
def test_the_compilers_own_graphs_hold_the_operators(card):
    def model(a, b):
        return lstsq(matmul(a, qr(a).R), b)

    compiled = torch.compile(model, mode="reduce-overhead", fullgraph=True)
    for _ in range(4):
        given = drawn([(4, 300, 20), (4, 300, 2)], "float64")
        close(compiled(*given), model(*given))


@gpu
def test_tensors_and_cupys_arrays_mix(card, cupy):
    (a,) = drawn([(30, 30)], "complex128")
    negated, other = a.conj().imag, cupy.from_dlpack(a.real.contiguous())
    close(matmul(negated, other[::-1]), negated @ a.real.flip(0))
    close(torch.from_dlpack(matmul(other, negated)), a.real @ negated)


@gpu
def test_pytorchs_settings_are_followed_unless_an_arithmetic_is_named(card, monkeypatch):
    a, b = drawn([(512, 512)] * 2)
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    assert torch.equal(matmul(a, b), a @ b)
    assert (matmul(a, b, arithmetic="fp32") - a.double() @ b.double()).abs().max() < 1e-3
