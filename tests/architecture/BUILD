load("//tests/harness:py_test.bzl", "pytest_test")

genquery(
    name = "below_trace",
    expression = "filter('^//src/', deps(//src/trace))",
    opts = ["--output=package"],
    scope = ["//src/trace"],
)

pytest_test(
    name = "arrows_test",
    size = "small",
    srcs = ["arrows_test.py"],
    data = [":below_trace"],
)
