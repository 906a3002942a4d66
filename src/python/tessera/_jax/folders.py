"""Which files are JAX's own. This imports no JAX, since a Triton user may have none."""


def is_internal_file(path: str) -> bool:
    """Whether a path lies in JAX's internals. It may be cut short, as those in locations are."""
    return "jax/_src/" in path
