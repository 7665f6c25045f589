"""Contenders for `arrays: torch`."""

import torch


def multiply(a, b, c, alpha, beta):
    torch.matmul(a, b, out=c)


def with_a_temporary(a, b, c, alpha, beta):
    c.copy_(a @ b)


compiled = torch.compile(with_a_temporary)


def factor(a):
    return torch.linalg.qr(a)


def softmax(x, t):
    return torch.softmax(x.float() / t, -1).to(x.dtype)


class Late(torch.Tensor):
    """It could do its work when it is first read."""


def subclass(x, t):
    return softmax(x, t).as_subclass(Late)
