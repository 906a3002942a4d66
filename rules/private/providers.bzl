"""What Tessera's rules tell each other."""

visibility("//rules/...")

TesseraKernelInfo = provider(
    doc = "A kernel, compiled for each of its targets.",
    fields = {
        "name": "The stem of its files, and its name in a package.",
        "builds": """For each target, a struct of `files` (all that was compiled), `description` (the
            file `NAME.json`), `proof` (a file, or `None` if it opts out) and `cost` (a file, or `None`).""",
        "source": "Private: what a test needs to compile it again with other parameters.",
    },
)

TesseraPackageInfo = provider(
    doc = "A package.",
    fields = {
        "archive": "The `.tar.gz` file.",
        "kernels": "A list of `TesseraKernelInfo`.",
    },
)

TesseraTestInfo = provider(
    doc = "The tests that one tessera_test stands for.",
    fields = {
        "kernel": "Target: the kernel under test",
        "tests": """dict from a test's name to a struct with `target`, `on_hardware`, `skipped`,
            `command` (shell words that run it in `runfiles`) and `record` (File: its result as a
            build output, or None if only the hardware can tell)""",
    },
)
