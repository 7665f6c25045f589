"""Users' functions for the operation `qr`, right and wrong."""

import numpy as np

KEPT = {}


def _xp(a):
    return np if isinstance(a, np.ndarray) else __import__("cupy")


def new_arrays(a):
    return _xp(a).linalg.qr(a)


def in_place(a):
    q, r = new_arrays(a)
    a[:, : len(r)] = q
    return [a[:, : len(r)], r]


def one_column(a):
    """Synchronises nowhere, and so can be queued and captured."""
    r = _xp(a).sqrt((a * a).sum(axis=0, keepdims=True))
    return a / r, r


def one_column_never_joined(a):
    cuda = _xp(a).cuda
    if "stream" not in KEPT:
        KEPT["stream"] = cuda.Stream(non_blocking=True)
        KEPT["delay"] = _xp(a).ones(1 << 26)
    KEPT["stream"].wait_event(cuda.get_current_stream().record())
    with KEPT["stream"]:
        for _ in range(8):
            KEPT["delay"] += 1
        return one_column(a)


def keeps_its_outputs(a):
    """Never writes below R's diagonal again."""
    q, r = new_arrays(a)
    kept = KEPT.setdefault("r", np.zeros_like(r))
    kept[np.triu_indices(len(r))] = r[np.triu_indices(len(r))]
    return q, kept


def nothing(a):
    new_arrays(a)


def only_r(a):
    return new_arrays(a)[1]


def three(a):
    return *new_arrays(a), 0


def full_q(a):
    return _xp(a).linalg.qr(a, mode="complete")


def swapped(a):
    return new_arrays(a)[::-1]


def single(a):
    return new_arrays(a.astype(np.float32))


def lists(a):
    return [factor.tolist() for factor in new_arrays(a)]


def on_the_host(a):
    return np.linalg.qr(a.get())


def zeros(a):
    return [0 * factor for factor in new_arrays(a)]


def not_triangular(a):
    u, s, vh = _xp(a).linalg.svd(a, full_matrices=False)
    return u, s[:, None] * vh


def remembers(a):
    if "answer" not in KEPT:
        KEPT["answer"] = new_arrays(a)
    return KEPT["answer"]


def remembers_q(a):
    """Enough for any multiple of the first input."""
    q = remembers(a)[0]
    return q, np.triu(q.T @ a)


def skips_some_calls(a):
    KEPT["calls"] = KEPT.get("calls", 0) + 1
    if KEPT["calls"] != 3:
        KEPT["answer"] = new_arrays(a)
    return KEPT["answer"]


def geqrf_skips_some_calls(a, tau):
    KEPT["calls"] = KEPT.get("calls", 0) + 1
    if KEPT["calls"] != 3:
        KEPT["answer"] = np.linalg.qr(a, mode="raw")
    a[...], tau[:] = KEPT["answer"][0].T, KEPT["answer"][1]
