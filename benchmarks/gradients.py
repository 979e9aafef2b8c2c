"""Compiled gradients beside `jax.jit(jax.grad(f))` on the CPU, in float64. In elapsed time, since both use threads."""

import time

import jax
import jax.numpy as jnp
import numpy as np
from sympy.core.cache import clear_cache
from timing import peak_bytes, race

import derive

jax.config.update("jax_enable_x64", True)
# On small arrays JAX is at its quickest when it does not hand the work to another thread.
jax.config.update("jax_cpu_enable_async_dispatch", False)
CLASSES = 5
# The question, and the same loss for JAX.
LOSSES = {
    "logistic loss": lambda w, x, y: jnp.mean(jnp.logaddexp(0, x @ w) - y * (x @ w)),
    "mse": lambda w, x, y: jnp.mean((x @ w - y) ** 2),
    "mae": lambda w, x, y: jnp.mean(jnp.abs(x @ w - y)),
    "hinge": lambda w, x, y: jnp.mean(jnp.maximum(0, 1 - y * (x @ w))),
    r"\sum_{i=1}^n (e^{w^T x_i} - y_i w^T x_i)": lambda w, x, y: jnp.sum(jnp.exp(x @ w) - y * (x @ w)),
    r"\sum_{i=1}^n (\tanh(w^T x_i) - y_i)^2": lambda w, x, y: jnp.sum((jnp.tanh(x @ w) - y) ** 2),
    "softmax cross-entropy": lambda w, x, y: -jnp.mean(jnp.sum(y * jax.nn.log_softmax(x @ w.T), axis=1)),
}
SIZES = ((100, 10), (100_000, 100))


def arguments(question, rows, columns):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(rows, columns))
    if "softmax" in question:
        return generator.normal(size=(CLASSES, columns)), x, np.eye(CLASSES)[generator.integers(CLASSES, size=rows)]
    return generator.normal(size=columns) / columns, x, generator.integers(2, size=rows).astype(float)


def first_value(make, *values):
    start = time.perf_counter()
    function = make()
    np.asarray(function(*values))
    return function, time.perf_counter() - start


def compare(question, loss):
    clear_cache()
    w, x, y = arguments(question, *SIZES[0])
    wrt = "W" if w.ndim == 2 else "w"
    ours, mine = first_value(lambda: derive.grad(question, wrt=wrt).numpy(), w, x, y)
    theirs, peers = first_value(lambda: jax.jit(jax.grad(loss)), w, x, y)
    ratios = [peers / mine]
    for size in SIZES:
        values = arguments(question, *size)
        on_device = list(map(jnp.asarray, values))
        np.testing.assert_allclose(ours(*values), theirs(*on_device), rtol=1e-8, atol=1e-10)
        calls = (lambda: ours(*values), lambda: theirs(*on_device).block_until_ready())  # noqa: B023
        mine, peers = race(*calls, number=500 if size[0] < 1000 else 1, rounds=20, clock=time.perf_counter)
        ratios.append(peers / mine)
    share = peak_bytes(lambda: ours(*values)) / values[1].nbytes
    print(f"{question:46}", *(f"{ratio:5.1f}x" for ratio in ratios), f"{share:6.0%}")


if __name__ == "__main__":
    # Neither side's imports and start-up count.
    derive.grad(r"\sum_{i=1}^n \tanh(a^T u_i) \sigma(a^T u_i)", wrt="a").numpy()
    jax.jit(jax.grad(lambda a: jnp.sum(jnp.sin(a))))(np.ones(3))
    print(f"{'':46} first  small  large  memory")
    for row in LOSSES.items():
        compare(*row)
