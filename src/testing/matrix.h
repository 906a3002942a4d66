// The table of kernels against targets: what is proved, simulated and run, and why not.

#ifndef TESSERA_TESTING_MATRIX_H_
#define TESSERA_TESTING_MATRIX_H_

#include "src/package/package.h"

// Gives the table, and TES_FINDING if it shows a failed proof or test.
tes_status_t tes_matrix_format(tes_diag_t* diag, const tes_built_kernels_t* kernels,
                               const char** out_table);

#endif  // TESSERA_TESTING_MATRIX_H_
