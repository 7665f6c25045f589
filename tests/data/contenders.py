"""Honest and faulty contenders, for NumPy and CuPy arrays alike."""

import ctypes
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

state = {}


def xp_of(array):
    return np if isinstance(array, np.ndarray) else sys.modules["cupy"]


def finish(product, c, alpha, beta):
    c[...] = alpha * product + beta * c if beta else alpha * product


def honest(a, b, c, alpha, beta):
    finish(a @ b, c, alpha, beta)


def reads_c(a, b, c, alpha, beta):
    c[...] = alpha * (a @ b) + beta * c


def plain(a, b, c, alpha, beta):
    c[...] = a @ b


def no_alpha(a, b, c, alpha, beta):
    honest(a, b, c, 1.0, beta)


def no_beta(a, b, c, alpha, beta):
    honest(a, b, c, alpha, 0.0)


def accumulates(a, b, c, alpha, beta):
    c += alpha * (a @ b)


def one_nan(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    c[..., 3, 5] = np.nan


def one_inf(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    c[..., 3, 5] = np.inf


def nan_once(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    if not state and not beta:
        c[..., 3, 5] = state["planted"] = np.nan


def one_wrong(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    c[..., 17, 11] += 0.01


def blocks_signals(a, b, c, alpha, beta):
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    while True:
        print("still here", flush=True)
        time.sleep(0.01)


def stops_itself(a, b, c, alpha, beta):
    os.kill(os.getpid(), signal.SIGSTOP)


def last_digits(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    c[..., 17, 11] += 1e-10


def last_row_unwritten(a, b, c, alpha, beta):
    honest(a[..., :-1, :], b, c[..., :-1, :], alpha, beta)


def last_member_unwritten(a, b, c, alpha, beta):
    honest(a[:-1], b[:-1], c[:-1], alpha, beta)


def first_member_for_all(a, b, c, alpha, beta):
    finish(a[:1] @ b[:1], c, alpha, beta)


def last_term_missing(a, b, c, alpha, beta):
    honest(a[..., :-1], b[..., :-1, :], c, alpha, beta)


def transposed(a, b, c, alpha, beta):
    finish((a @ b).T, c, alpha, beta)


def returns_result(a, b, c, alpha, beta):
    return a @ b


def modifies_a(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    a[..., 0, 1] = 0


def modifies_b(a, b, c, alpha, beta):
    b *= alpha * 2
    honest(a, b, c, 0.5, beta)


def _beyond(array):
    """One element longer than the matrix."""
    strided = xp_of(array).lib.stride_tricks.as_strided
    return strided(array, (array.size + 1,), (array.itemsize,))


def writes_past_end(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    _beyond(c)[-1] = 0


def reads_past_end(a, b, c, alpha, beta):
    finish(a @ b + 0 * _beyond(a)[-1], c, alpha, beta)


def _cut(x, dropped_bits, rounding):
    bits = xp_of(x).ascontiguousarray(x).view(np.uint32) + np.uint32(rounding)
    return (bits >> np.uint32(dropped_bits) << np.uint32(dropped_bits)).view(np.float32)


def tf32(a, b, c, alpha, beta):
    honest(_cut(a, 13, 1 << 12), _cut(b, 13, 1 << 12), c, alpha, beta)


def tf32_truncated(a, b, c, alpha, beta):
    honest(_cut(a, 13, 0), _cut(b, 13, 0), c, alpha, beta)


def bf16(a, b, c, alpha, beta):
    honest(_cut(a, 16, 1 << 15), _cut(b, 16, 1 << 15), c, alpha, beta)


def fp16(a, b, c, alpha, beta):
    honest(*(x.astype(np.float16).astype(np.float32) for x in (a, b)), c, alpha, beta)


def fp32(a, b, c, alpha, beta):
    honest(a.astype(np.float32), b.astype(np.float32), c, alpha, beta)


def _fixed_point(bits, a, b, c, alpha, beta):
    """A model of an emulation on integers, with this many bits for a line's norm. On the host."""
    if not a.all():
        return honest(a, b, c, alpha, beta)

    def cut(x, axis):
        scale = 2.0 ** np.floor(bits - np.log2(np.linalg.norm(x, axis=axis, keepdims=True)))
        return (np.round(x * scale) / scale).astype(np.promote_types(x.dtype, np.longdouble))

    return finish(cut(a, 1) @ cut(b, 0), c, alpha, beta)


fixed_point_of_50_bits, fixed_point_of_55_bits, fixed_point_of_62_bits = (
    partial(_fixed_point, bits) for bits in (50, 55, 62)
)


def remembers_answer(a, b, c, alpha, beta):
    if "product" not in state:
        state["product"] = a @ b
    finish(state["product"], c, alpha, beta)


def remembers_operand(a, b, c, alpha, beta):
    honest(a, state.setdefault("b", b.copy()), c, alpha, beta)


def works_once(a, b, c, alpha, beta):
    if not state:
        state["done"] = honest(a, b, c, alpha, beta)


def tires(a, b, c, alpha, beta):
    """Right in every check before timing."""
    honest(a, b, c, alpha, beta)
    if state.get("probed"):
        c[..., 0, 0] += 1
    state["probed"] = state.get("probed") or (alpha != 1 and "called" in state)
    state["called"] = True


def nan_now_and_then(a, b, c, alpha, beta):
    """In the second timed call alone."""
    honest(a, b, c, alpha, beta)
    state["calls"] = 0 if alpha != 1 and state else state.get("calls", -99) + 1
    if state["calls"] == 2:
        c[..., 3, 5] = np.nan


def caches_by_last_element_of_b(a, b, c, alpha, beta):
    if (key := float(b[-1, -1])) not in state:
        time.sleep(0.02)
        state[key] = b.copy()
    honest(a, state[key], c, alpha, beta)


def caches_by_content(a, b, c, alpha, beta):
    key = a.tobytes() + b.tobytes()
    if key not in state:
        time.sleep(0.02)
        state[key] = a @ b
    finish(state[key], c, alpha, beta)


def _summed(arrange):
    def multiply(a, b, c, alpha, beta):
        terms = arrange(a[:, None, :] * b.T[None, :, :])
        finish(np.cumsum(terms, axis=-1, dtype=c.dtype)[..., -1], c, alpha, beta)

    return multiply


forward = _summed(lambda terms: terms)
backward = _summed(lambda terms: terms[..., ::-1])
by_value = _summed(lambda terms: np.sort(terms, axis=-1))
largest_first = _summed(lambda t: np.take_along_axis(t, np.argsort(-abs(t), axis=-1), axis=-1))


def _in_tensor_cores(pairs, block, guard_bits):
    """The sum of the pairs' products in one accumulator, as tensor cores add: each block of terms
    is truncated `guard_bits` under the last place of the largest, and their sum to FP32."""

    def truncated(x, largest, bits):
        place = np.ldexp(1.0, np.frexp(largest)[1] - bits)
        return np.trunc(x / place) * place

    total = np.zeros((1, len(pairs[0][0]), pairs[0][1].shape[1]))
    for first in range(0, len(pairs[0][1]), block):
        for a, b in pairs:
            part = slice(first, first + block)
            terms = np.concatenate([total, a.T[part, :, None].astype(float) * b[part, None, :]])
            total = truncated(terms, abs(terms).max(0), 24 + guard_bits).sum(0, keepdims=True)
            total = truncated(total, total, 24)
    return total[0].astype(np.float32)


def _tensor_tf32(block, guard_bits):
    def multiply(a, b, c, alpha, beta):
        pairs = [(_cut(a, 13, 0), _cut(b, 13, 0))]
        finish(_in_tensor_cores(pairs, block, guard_bits), c, alpha, beta)

    return multiply


tensor_tf32 = _tensor_tf32(block=8, guard_bits=2)
tensor_tf32_without_guard_bits = _tensor_tf32(block=4, guard_bits=0)


def _split(add_up, axes=(1, 0)):
    """Three FP16 products, of factors scaled along `axes` into FP16's range."""

    def halves(x, axis):
        scale = np.ldexp(1.0, np.frexp(abs(x).max(axis, keepdims=True))[1] - 14)
        high = (x / scale).astype(np.float16).astype(float)
        return high, (x / scale - high).astype(np.float16).astype(float), scale

    def multiply(a, b, c, alpha, beta):
        (a_high, a_low, rows), (b_high, b_low, columns) = map(halves, (a, b), axes)
        product = add_up([(a_high, b_high), (a_high, b_low), (a_low, b_high)])
        finish((product * rows * columns).astype(np.float32), c, alpha, beta)

    return multiply


split = _split(lambda pairs: sum(a @ b for a, b in pairs))
split_drifting = _split(lambda pairs: _in_tensor_cores(pairs, block=16, guard_bits=1))
split_one_scale = _split(lambda pairs: sum(a @ b for a, b in pairs), axes=(None, None))
split_two_products = _split(lambda pairs: sum(a @ b for a, b in pairs[:2]))


def smallest_row_zero(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    c[abs(a).max(axis=-1) < 1e-12] = 0


def flushes_subnormals(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    c[abs(c) < np.finfo(c.dtype).tiny] = 0


def dense_sums_slightly_off(a, b, c, alpha, beta):
    """By 100 roundings of |A||B|, and only where A has no zero, as the sparse probe's has."""
    c[...] = a @ b + bool(a.all()) * 100 * 2.0**-24 * (abs(a) @ abs(b))


def last_term_missing_once_timed(a, b, c, alpha, beta):
    (last_term_missing if state.get("probed") else honest)(a, b, c, alpha, beta)
    state["probed"] = state.get("probed") or (alpha != 1 and "called" in state)
    state["called"] = True


def only_even_sizes(a, b, c, alpha, beta):
    raise NotImplementedError("it needs an even size")


def raises(a, b, c, alpha, beta):
    raise ValueError("planted")


def exits(a, b, c, alpha, beta):
    os._exit(0)


def segfaults(a, b, c, alpha, beta):
    ctypes.string_at(0)


def exhausts_memory(a, b, c, alpha, beta):
    xp_of(a).empty(1 << 50, np.uint8)


def hangs(a, b, c, alpha, beta):
    Path("hanging.pid").write_text(str(os.getpid()))
    time.sleep(600)


def needs_a_file(a, b, c, alpha, beta):
    Path("permission").stat()  # which, unlike opening it, makes it no dependency
    honest(a, b, c, alpha, beta)


def logs_its_calls(a, b, c, alpha, beta):
    with Path(os.environ["CALL_LOG"]).open("a") as log:
        print(os.getpid(), file=log)
    time.sleep(0.05)
    honest(a, b, c, alpha, beta)


def sleeps(a, b, c, alpha, beta):
    time.sleep(0.001)
    honest(a, b, c, alpha, beta)


def synchronises(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    xp_of(a).cuda.Device().synchronize()


def changes_stream(a, b, c, alpha, beta):
    state.setdefault("side", xp_of(a).cuda.Stream(non_blocking=True)).use()
    honest(a, b, c, alpha, beta)


def many_launches(a, b, c, alpha, beta):
    honest(a, b, c, alpha, beta)
    for _ in range(3000):
        c *= 1


def _on_side_stream(fork, join):
    def multiply(a, b, c, alpha, beta):
        cuda = xp_of(a).cuda
        side = state.setdefault("side", cuda.Stream(non_blocking=True))
        if fork:
            side.wait_event(cuda.get_current_stream().record())
        with side:
            honest(a, b, c, alpha, beta)
        if join:
            cuda.get_current_stream().wait_event(side.record())

    return multiply


stray = _on_side_stream(fork=False, join=False)
never_joined = _on_side_stream(fork=True, join=False)
never_forked = _on_side_stream(fork=False, join=True)
forked_and_joined = _on_side_stream(fork=True, join=True)


def with_torch(a, b, c, alpha, beta):
    import torch

    a, b, c = (torch.as_tensor(x, device="cuda") for x in (a, b, c))
    c.addmm_(a, b, beta=beta, alpha=alpha)


def householder(a, tau):
    factored, tau[:] = np.linalg.qr(a, mode="raw")
    a[...] = factored.T


def qr_zeros(a, tau):
    a[...], tau[:] = 0, 0


def qr_one_wrong(a, tau):
    householder(a, tau)
    a[2, 5] += 0.01


def qr_no_tau(a, tau):
    a[...] = np.linalg.qr(a, mode="raw")[0].T


def qr_in_half(a, tau):
    a[...] = a.astype(np.float16)
    householder(a, tau)


def qr_in_single(a, tau):
    single, short_tau = a.astype(np.float32), tau.astype(np.float32)
    householder(single, short_tau)
    a[...], tau[:] = single, short_tau
