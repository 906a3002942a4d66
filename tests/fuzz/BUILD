load("//tests/harness:c_test.bzl", "c_test")

c_test(
    name = "files_test",
    srcs = ["files_test.c"],
    data = [
        "compiled.launch.json",
        "every_field.launch.json",
        "//tests/package:format1.tar.gz",
        "//tests/pallas:format1.tsx",
        "//tests/pallas:format2_requires.tsx",
    ],
    deps = [
        "//src/base",
        "//src/base:json",
        "//src/base:npy",
        "//src/package",
        "//src/package:archive",
        "//src/pallas",
        "//src/ptx",
        "//src/testing",
        "//src/verify",
    ],
)
