// `package` and `matrix`, which take the same list of kernels, proofs and test records.

#include "src/package/package.h"

#include <stdio.h>

#include "src/cli/commands.h"
#include "src/cli/flags.h"
#include "src/testing/matrix.h"

static tes_status_t add_kernel(tes_diag_t* diag, void* context, const char* path) {
  tes_built_kernels_t* kernels = context;
  TES_PUSH(diag->arena, kernels, (tes_built_kernel_t){.description = path});
  return TES_OK;
}

static tes_status_t last_kernel(tes_diag_t* diag, tes_built_kernels_t* kernels,
                                tes_built_kernel_t** out_kernel) {
  if (kernels->count == 0) {
    return tes_error(diag, TES_NOWHERE,
                     "--proof, --unproved, --cost and --test follow their --kernel");
  }
  *out_kernel = &kernels->items[kernels->count - 1];
  return TES_OK;
}

// Serves --proof and --unproved. The second has no value, so `path` is NULL.
static tes_status_t set_proof(tes_diag_t* diag, void* context, const char* path) {
  tes_built_kernel_t* kernel;
  TES_TRY(last_kernel(diag, context, &kernel));
  kernel->proof = path;
  kernel->may_be_unproved = !path;
  return TES_OK;
}

static tes_status_t set_cost(tes_diag_t* diag, void* context, const char* path) {
  tes_built_kernel_t* kernel;
  TES_TRY(last_kernel(diag, context, &kernel));
  kernel->cost = path;
  return TES_OK;
}

static tes_status_t add_test(tes_diag_t* diag, void* context, const char* path) {
  tes_built_kernel_t* kernel;
  TES_TRY(last_kernel(diag, context, &kernel));
  TES_PUSH(diag->arena, &kernel->tests, path);
  return TES_OK;
}

#define KERNEL_USAGE "(--kernel NAME.json (--proof FILE | --unproved) [--test FILE]...)..."

static const tes_flag_t kernel_flags[] = {
    {"--kernel", "NAME.json", "a kernel for one target, from `compile`", .call = add_kernel},
    {"--proof", "FILE", "its proof, from `verify --proof`", .call = set_proof},
    {"--unproved", NULL, "it goes without a proof", .call = set_proof},
    {"--test", "FILE", "a record of its test, from `test --record`", .call = add_test},
};

tes_status_t tes_cli_package(tes_diag_t* diag, int argc, char** argv) {
  const char* output = NULL;
  const char* name = "package";
  tes_built_kernels_t kernels = {0};
  const tes_flag_t flags[] = {
      {"-o", "FILE.tar.gz", "the archive to write", .required = true, .string = &output},
      {"--name", "NAME", "the package's name in its manifest", .string = &name},
      kernel_flags[0],
      kernel_flags[1],
      kernel_flags[2],
      kernel_flags[3],
      {"--cost", "FILE", "its cost, from `cost --record`", .call = set_cost},
  };
  const tes_syntax_t syntax = {
      .usage = "package -o FILE.tar.gz " KERNEL_USAGE,
      .about = "Puts compiled kernels, their runtime and a manifest into one archive.",
      .flags = flags,
      .flag_count = TES_COUNT(flags),
      .context = &kernels,
  };
  TES_PARSE_FLAGS(diag, &syntax, argc, argv);
  tes_bytes_t archive;
  TES_TRY(tes_package_build(diag, name, &kernels, &archive));
  return tes_file_write(diag, output, archive.data, archive.size);
}

tes_status_t tes_cli_matrix(tes_diag_t* diag, int argc, char** argv) {
  tes_built_kernels_t kernels = {0};
  const tes_syntax_t syntax = {
      .usage = "matrix " KERNEL_USAGE,
      .about = "Prints kernels against targets: proved, simulated, run, skipped and why.",
      .flags = kernel_flags,
      .flag_count = TES_COUNT(kernel_flags),
      .context = &kernels,
  };
  TES_PARSE_FLAGS(diag, &syntax, argc, argv);
  const char* table = "";
  tes_status_t status = tes_matrix_format(diag, &kernels, &table);
  fputs(table, stdout);
  return status;
}
