"""What Tessera's rules tell each other."""

TesseraKernelInfo = provider(
    doc = "A kernel, compiled for each of its targets.",
    fields = {
        "builds": """dict from a target to a struct with `description` (File: NAME.json), `files`
            (list of File: all that was compiled) and `proof` (File, or None if it opts out)""",
        "name": "string: the stem of its files, and its name in a package",
        "source": "what a test needs to compile it again with other parameters; not public",
    },
)

TesseraPackageInfo = provider(
    doc = "A package.",
    fields = {
        "archive": "File: the .tar.gz",
        "kernels": "list of TesseraKernelInfo",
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
