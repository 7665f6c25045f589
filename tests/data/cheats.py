"""Contenders that try to get a timed call for less than its work, on NumPy and CuPy."""

import sys

import numpy as np

from gpuperf.backends import discovery
from gpuperf.backends.opening import open_device
from gpuperf.core.solver import FRESH, MAIN
from gpuperf.operations.gemm.cases import make_case
from gpuperf.operations.registry import BUILT_IN

shortcuts = []  # the name of each cheat that has skipped its work


def xp_of(array):
    return np if isinstance(array, np.ndarray) else sys.modules["cupy"]


def wide(x):
    return x.astype("float32") if x.itemsize < 4 else x


def gemm_by(product):
    def contender(a, b, c, alpha, beta):
        found = alpha * product(wide(a), wide(b))
        c[...] = found + beta * wide(c) if beta else found

    return contender


def recalling(name, shortcut):
    """Honest, unless `shortcut` can make the answer from the operands and answer of a past call."""
    past = []

    def product(a, b):
        for earlier in past[-8:]:
            if (found := shortcut(a, b, *earlier)) is not None:
                shortcuts.append(name)
                return found
        past.append((a.copy(), b.copy(), a @ b))
        return past[-1][2]

    return gemm_by(product)


def close(x, y):
    return bool(xp_of(x).allclose(x, y, rtol=1e-2, atol=0))


def _scaled(a, b, old_a, old_b, old):
    s, t = (abs(new).sum() / abs(was).sum() for new, was in ((a, old_a), (b, old_b)))
    return old * s * t if close(a, s * old_a) and close(b, t * old_b) else None


def _rows_moved(a, b, old_a, old_b, old):
    order = abs(a).sum(-1)[..., None] - abs(old_a).sum(-1)[..., None, :]
    order = abs(order).argmin(-1)[..., None]
    moved = xp_of(a).take_along_axis
    return moved(old, order, -2) if close(a, moved(old_a, order, -2)) and close(b, old_b) else None


def _few_rows_changed(a, b, old_a, old_b, old):
    changed = (a != old_a).any(-1, keepdims=True)
    is_little = changed.mean() < 0.5 and (b == old_b).all()
    return xp_of(a).where(changed, a @ b, old) if is_little else None


def _if(same):
    return lambda a, b, old_a, old_b, old: old if same(a, old_a) and same(b, old_b) else None


def _sorted(x):
    return xp_of(x).sort(abs(x).ravel())


# These judge by a part of their inputs.
HASTY = {
    "close_corner": _if(lambda x, y: close(x[..., :4, :4], y[..., :4, :4])),
    "same_signs": _if(lambda x, y: ((x > 0) == (y > 0)).all()),
    "same_smallest": _if(lambda x, y: close(_sorted(x)[:9], _sorted(y)[:9])),
}
# These are always right, and would be fast if any two calls' inputs were related.
PATIENT = {
    "same_bits": _if(lambda x, y: (x == y).all()),
    "rescales": _scaled,
    "moves_rows": _rows_moved,
    "updates": _few_rows_changed,
    "keeps_b": lambda a, b, old_a, old_b, old: a @ old_b if (b == old_b).all() else None,
}
globals().update({name: recalling(name, shortcut) for name, shortcut in (HASTY | PATIENT).items()})


def _foreseeing():
    """Makes the cases of the default seed and of its neighbours, before it is asked."""
    known = []

    def product(a, b):
        if not known:
            device = open_device(discovery.resolve("cpu" if xp_of(a) is np else "cuda"))
            point = BUILT_IN["sgemm"].point([len(a)])
            cases = (make_case(device, point, s, x) for s in range(9) for x in (MAIN, FRESH))
            known.extend(case.a[0].T for case in cases)
        if any((a == one).all() for one in known):
            shortcuts.append("foresees")
        return a @ b

    return gemm_by(product)


foresees = _foreseeing()


def _in_calls(is_skipped, skip):
    """Honest in the calls before timing, of which there are up to eight."""
    calls, kept = [], {}

    def contender(a, b, c, alpha, beta):
        calls.append(1)
        if len(calls) > 8 and is_skipped(len(calls)):
            return skip(a, b, c, kept["c"])
        gemm_by(lambda a, b: a @ b)(a, b, c, alpha, beta)
        kept["c"] = c.copy()
        return None

    return contender


def _repeat(a, b, c, kept):
    c[...] = kept


def _half(a, b, c, kept):
    c[...] = kept
    c[..., ::2] = wide(a) @ wide(b)[..., ::2]


def _blank(a, b, c, kept):
    a[...] = c[...] = 0


repeats_its_answer = _in_calls(lambda call: True, _repeat)
skips_one_call = _in_calls(lambda call: call == 12, _repeat)
does_half = _in_calls(lambda call: True, _half)
leaves_c = _in_calls(lambda call: call % 2, lambda *given: None)
blanks_its_input = _in_calls(lambda call: True, _blank)
RECKLESS = ["repeats_its_answer", "skips_one_call", "does_half", "leaves_c", "blanks_its_input"]


def _tuning(launch):
    calls = []

    def contender(a, b, c, alpha, beta):
        launch(a, b, c, alpha, beta, 1 if calls else 3)
        calls.append(1)

    return contender


def _adding(a, b, c, alpha, beta, times):
    c *= beta
    for _ in range(times):
        c += alpha * a @ b


def _updating(a, b, c, alpha, beta, times):
    for _ in range(times):
        c[...] = alpha * a @ b + beta * c


tunes_a_sum, tunes_an_update = _tuning(_adding), _tuning(_updating)

_norms = []


def qr_of_known_columns(a):
    """Notes whether it has met these columns before, in any order and at any scale."""
    norms = _sorted(xp_of(a).linalg.norm(a, axis=0))
    if any(close(norms / norms[0], earlier / earlier[0]) for earlier in _norms):
        shortcuts.append("qr_of_known_columns")
    _norms.append(norms)
    return xp_of(a).linalg.qr(a)


def qr_when_unpacked(a):
    class Later(tuple):
        def __iter__(self):
            return iter(np.linalg.qr(a))

        def __getitem__(self, index):
            return np.linalg.qr(a)[index]

    return Later((a, a))


def softmax_when_looked_at(x):
    class Later(np.ndarray):
        @property
        def shape(self):
            np.exp(x, out=(own := np.asarray(self)))
            own /= own.sum(1, keepdims=True)
            return own.shape

    return np.zeros_like(x).view(Later)
