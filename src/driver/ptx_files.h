// The files that ship for a program of another compiler's PTX.

#ifndef TESSERA_DRIVER_PTX_FILES_H_
#define TESSERA_DRIVER_PTX_FILES_H_

#include "src/driver/unit.h"

// NULL if the program is just one launch, which a header can stand for. Else why not, and where.
const char* tes_ptx_files_obstacle(const tes_unit_t* unit, tes_loc_t* out_loc);

// Appends NAME.ptx, NAME.cubin, NAME.h and NAME.launch.json. An obstacle is an error.
tes_status_t tes_ptx_files_add(const tes_unit_t* unit, const char* ptxas, tes_files_t* out_files);

// Appends files of the same names that are empty, but for a header that does not compile.
void tes_ptx_files_add_placeholders(const tes_unit_t* unit, tes_files_t* out_files);

#endif  // TESSERA_DRIVER_PTX_FILES_H_
