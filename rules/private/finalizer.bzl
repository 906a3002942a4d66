"""Macros that run after the rest of their BUILD file, and so see all of its rules."""

load("@tessera_compat//:globals.bzl", "symbolic_macro")

visibility("//rules/...")

def finalizer(implementation, inherit_attrs, attrs):
    """Returns a macro that calls `implementation` last. Bazel 7 cannot wait, and calls it at once.

    Args:
      implementation: A function of `name`, `visibility` and the attributes.
      inherit_attrs: As for Bazel's macro().
      attrs: Returns the macro's attributes. It is a function because Bazel 7 could not make them.

    Returns:
      The macro, which must be assigned to a global.
    """
    if not symbolic_macro:
        return implementation
    return symbolic_macro(implementation = implementation, inherit_attrs = inherit_attrs, attrs = attrs(), finalizer = True)
