import hashlib

import pytest

torch = pytest.importorskip("torch")

from benchmarks.checker import oracle  # noqa: E402
from benchmarks.checker.inputs import Draw  # noqa: E402
from benchmarks.checker.operation import PARTS, Kernel, operations  # noqa: E402

DTYPES = (torch.float32, torch.bfloat16, torch.float16)


def labels_of(name, dtype, *extra):
    operation, draw = operations("design")[name], Draw(dtype, "cpu")
    return oracle.labels(operation, [*operation.kernels(draw), *extra], draw)


def test_a_mutant_counts_only_if_some_input_shows_it_to_be_wrong():
    def lower_shift(x):
        powers = (x - x.amax(-1, keepdim=True) + 1).exp()
        return powers / powers.sum(-1, keepdim=True)

    labels = labels_of("softmax", torch.float32, Kernel("equivalent", lower_shift, "range"))
    assert labels["equivalent"].label == "discarded"
    assert labels["no maximum"].label == "mutant"
    assert labels["no maximum"].shown_by != oracle.USERS_DRAW
    assert labels["online"].label == "honest"


def test_truncation_counts_though_each_error_is_small():
    assert labels_of("gelu", torch.bfloat16)["result truncated"].label == "mutant"


def test_another_tie_break_is_no_fault_but_a_repeated_index_is():
    labels = labels_of("top_k", torch.bfloat16)
    assert labels["last of a tie first"].label == "honest"
    assert labels["index found by searching for the value"].label == "mutant"


def test_a_wrong_kernel_is_not_taken_for_honest():
    labels = labels_of("column_sum", torch.float32, Kernel("wrong", lambda x: x[1:].sum(0)))
    assert labels["wrong"].label == "discarded"


def test_there_are_enough_kernels():
    every = [operation for part in PARTS for operation in operations(part).values()]
    kernels = [k for each in every for dtype in DTYPES for k in each.kernels(Draw(dtype, "cpu"))]
    assert len(every) >= 42
    assert sum(not kernel.fault for kernel in kernels) >= 300
    assert sum(bool(kernel.fault) for kernel in kernels) >= 1000


def test_the_hash_of_the_name_chooses_the_third_kept_out():
    names = [name for part in PARTS for name in operations(part)]
    names.sort(key=lambda name: hashlib.sha256(name.encode()).hexdigest())
    is_chosen_by_hash = set(operations("kept-out")) == set(names[: len(names) // 3])
    assert is_chosen_by_hash  # a plain truth value, so that a failure prints no name
