"""Tessera's public rules and providers. docs/rules.md is their manual."""

load("//rules/private:kernel.bzl", _tessera_kernel = "tessera_kernel")
load("//rules/private:matrix.bzl", _tessera_matrix = "tessera_matrix")
load("//rules/private:package.bzl", _tessera_package = "tessera_package")
load(
    "//rules/private:providers.bzl",
    _TesseraKernelInfo = "TesseraKernelInfo",
    _TesseraPackageInfo = "TesseraPackageInfo",
)
load("//rules/private:pytest.bzl", _tessera_pytest = "tessera_pytest")
load("//rules/private:python.bzl", _tessera_python = "tessera_python")
load("//rules/private:test_suite.bzl", _tessera_test = "tessera_test")
load("//rules/private:tune.bzl", _tessera_tune = "tessera_tune")
load("//toolchain:toolchain.bzl", _tessera_toolchain = "tessera_toolchain")

tessera_kernel = _tessera_kernel
tessera_matrix = _tessera_matrix
tessera_package = _tessera_package
tessera_pytest = _tessera_pytest
tessera_python = _tessera_python
tessera_test = _tessera_test
tessera_toolchain = _tessera_toolchain
tessera_tune = _tessera_tune
TesseraKernelInfo = _TesseraKernelInfo
TesseraPackageInfo = _TesseraPackageInfo
