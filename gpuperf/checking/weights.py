"""Giving a contender's module the reference's weights, whatever it calls them."""

from typing import Any

from gpuperf.checking.arrays import library_of
from gpuperf.checking.modules import is_parameter, weights
from gpuperf.checking.pieces import by_rows

_STATISTICS = ("running_mean", "running_var")


def vary_defaults(reference: Any) -> None:
    """A norm's weights start as ones and zeros, with which a kernel that ignores them passes."""
    for seed, (name, tensor) in enumerate(weights(reference).items()):
        is_learnt = is_parameter(tensor) or name.endswith(_STATISTICS)
        is_many = is_learnt and tensor.is_floating_point() and tensor.numel() > 1
        if is_many and tensor.element_size() > 1 and any((tensor == x).all() for x in (0, 1)):
            noise = library_of(tensor).uniform(tensor.shape, seed) - 0.5
            tensor.data = (tensor.data + noise / 2).to(tensor.dtype)


def give(mine: Any, reference: Any) -> list[str]:
    """Returns the names of those that it had to guess, or found no match for."""
    own, theirs = weights(mine), weights(reference)
    if not theirs:
        return []
    if own.keys() != theirs.keys() or any(own[x].shape != theirs[x].shape for x in own):
        pairs = _guessed(own, theirs)
        doubtful = [name for name in own if pairs.get(name) != name]
    else:
        pairs, doubtful = {name: name for name in own}, []
    for name, other in pairs.items():
        # Built from the same seed, it may have the very numbers in an order of its own.
        if not _has_values_of(own[name], theirs[other]):
            values = theirs[other].detach().reshape(own[name].shape)
            own[name].data = own[name].data.clone().copy_(values)
    return doubtful


def _guessed(own: dict[str, Any], theirs: dict[str, Any]) -> dict[str, str]:
    """By their values, then by their order if all shapes agree, or else by name and by shape."""
    own, theirs, pairs = dict(own), dict(theirs), dict[str, str]()

    def pair(name: str, candidates: list[str]) -> None:
        if candidates:
            pairs[name] = candidates[0]
            del own[name], theirs[candidates[0]]

    for name in [*own]:
        pair(name, [x for x in theirs if _has_values_of(own[name], theirs[x])])
    ours, others = ([(_last_word(x), _sides(y)) for x, y in one.items()] for one in (own, theirs))
    if ours == others and own.keys() != theirs.keys():
        return pairs | dict(zip(own, theirs, strict=True))
    for name in [*own]:
        pair(name, [x for x in theirs if x == name and own[name].shape == theirs[x].shape])
    for name in [*own]:
        fitting = [x for x in theirs if _sides(theirs[x]) == _sides(own[name])]
        # `conv.bias` is likelier to have become `conv_bias` than `weight`.
        unlike = {
            x: (theirs[x].ndim != own[name].ndim, _last_word(x) != _last_word(name))
            for x in fitting
        }
        pair(name, sorted(unlike, key=unlike.__getitem__))
    return pairs


def _sides(tensor: Any) -> list[int]:
    return [side for side in tensor.shape if side > 1]


def _last_word(name: str) -> str:
    return name.replace(".", "_").rpartition("_")[2]


def _has_values_of(left: Any, right: Any) -> bool:
    """In any order. Constant ones tell nothing."""
    if left.numel() != right.numel() or left.numel() < 2 or left.is_complex() or right.is_complex():
        return False
    own, other = (x.detach().float().contiguous() for x in (left, right))
    return bool(own.min() < own.max()) and _checksum(own) == _checksum(other)


def _checksum(x: Any) -> int:
    """Of the bits, so that it is exact. A large matrix has the moments of any other like it."""
    bits = x.view(library_of(x).dtype("int32")).reshape(-1)
    return sum(int(part.sum()) for part in by_rows(bits))
