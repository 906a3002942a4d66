// What the files that read a launch description share. Each takes the whole description.

#ifndef TESSERA_PTX_DESCRIPTION_H_
#define TESSERA_PTX_DESCRIPTION_H_

#include "src/ptx/fields.h"
#include "src/ptx/launch.h"

// All that can be read without the PTX, but for the parameters.
tes_status_t tes_ptx_read_description(tes_field_t description, tes_ptx_launch_t* launch);

// Holds the block, the cluster and the shared memory against the entry's directives.
tes_status_t tes_ptx_fit_to_entry(tes_field_t description, tes_ptx_launch_t* launch);

// If the launch has no entry, the parameters are only checked in themselves.
tes_status_t tes_ptx_read_params(tes_field_t description, tes_ptx_launch_t* launch);

// For a description with "buffers": the same launch in the form that the others here read. The
// caller releases it.
tes_status_t tes_ptx_convert_compiled(tes_field_t description, json_t** out_description);

#endif  // TESSERA_PTX_DESCRIPTION_H_
