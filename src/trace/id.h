// How the parts of a trace refer to one another.

#ifndef TESSERA_TRACE_ID_H_
#define TESSERA_TRACE_ID_H_

#include <stdint.h>

// An index into one of a trace's vectors; the name of the field that holds it says which. Lanes are
// numbered from 0. Every other id starts at 1, so that a field which is left zero means "none".
typedef uint32_t tes_id_t;

#endif  // TESSERA_TRACE_ID_H_
