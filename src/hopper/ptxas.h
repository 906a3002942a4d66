// Assembling PTX, with ptxas's remarks on speed and safety turned into errors.

#ifndef TESSERA_HOPPER_PTXAS_H_
#define TESSERA_HOPPER_PTXAS_H_

#include "src/base/file.h"

// Errors are placed at `loc`. The cubin lives in the diagnostics' arena.
tes_status_t tes_hopper_assemble(tes_diag_t* diag, tes_loc_t loc, const char* ptxas,
                                 const char* ptx, tes_bytes_t* out_cubin);

// For another compiler's PTX, whose speed is that compiler's business: only an error fails.
tes_status_t tes_hopper_assemble_foreign(tes_diag_t* diag, tes_loc_t loc, const char* ptxas,
                                         const char* ptx, tes_bytes_t* out_cubin);

#endif  // TESSERA_HOPPER_PTXAS_H_
