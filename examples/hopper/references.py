"""What the Hopper examples compute, in NumPy and in double precision."""

import ml_dtypes
import numpy as np


def _wide(*arrays):
    return [np.asarray(array, np.float64) for array in arrays]


def _softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _attention(q, k, v, causal):
    q, k, v = _wide(q, k, v)
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    if causal:
        scores = np.where(np.tri(q.shape[-2], dtype=bool), scores, -np.inf)
    return _softmax(scores) @ v


def attention(q, k, v):
    return _attention(q, k, v, causal=False).astype(q.dtype)


def causal_attention(q, k, v):
    return _attention(q, k, v, causal=True).astype(q.dtype)


def matmul(a, b):
    return np.matmul(*_wide(a, b)).astype(a.dtype)


def fp8_matmul(a, b, a_scale, b_scale):
    a, b, a_scale, b_scale = _wide(a, b, a_scale, b_scale)
    return (a @ b.T * a_scale * b_scale).astype(ml_dtypes.bfloat16)


def softmax(x):
    return _softmax(*_wide(x)).astype(x.dtype)


def rms_norm(x, gain):
    rows, gain = _wide(x, gain)
    return (rows / np.sqrt((rows**2).mean(-1, keepdims=True) + 1e-6) * gain).astype(x.dtype)


def layer_norm(x, gain, bias):
    rows, gain, bias = _wide(x, gain, bias)
    centred = rows - rows.mean(-1, keepdims=True)
    return (centred / np.sqrt(rows.var(-1, keepdims=True) + 1e-5) * gain + bias).astype(x.dtype)


def swiglu(gate, x):
    g, values = _wide(gate, x)
    return (g / (1 + np.exp(-g)) * values).astype(x.dtype)


def transpose(x):
    return x.T
