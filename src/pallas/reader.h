// What the files that read an exported program share.

#ifndef TESSERA_PALLAS_READER_H_
#define TESSERA_PALLAS_READER_H_

#include "src/pallas/container.h"
#include "src/pallas/names.h"
#include "src/pallas/pallas.h"
#include "src/ptx/launch.h"

typedef struct {
  int block;  // the one that may use the value; 0 until it is defined
  bool is_allocated;
} tes_value_state_t;

// Two values that may be in one memory.
typedef struct {
  int source;
  int target;
} tes_value_pair_t;

typedef struct {
  tes_ir_t* ir;
  const tes_chip_t* chip;
  tes_container_t* file;
  const json_t* json;  // the program's
  tes_program_t* program;
  tes_pallas_extras_t* extras;
  tes_value_state_t* states;  // by value
  int block;                  // that is being read; the program's own steps are block 1
  int block_count;
  TES_VEC(tes_value_pair_t) bound;
  tes_map_t printed;  // the bodies that are in `extras`
  tes_ptx_modules_t ptx_modules;
  tes_namer_t namer;
} tes_reader_t;

// The ports under `key`, which either define their values or use ones that the block sees.
tes_ports_t tes_read_ports(tes_reader_t* reader, const json_t* object, const char* key,
                           bool defines);
tes_value_ids_t tes_read_ids(tes_arena_t* arena, tes_ports_t ports);

// The file itself, if `place` is empty.
tes_loc_t tes_read_place(tes_container_t* file, const json_t* place);

// Each does nothing if the file has none. Read the inputs, or the step's ports, first.
void tes_read_precondition(tes_reader_t* reader);
void tes_read_segment_formula(tes_reader_t* reader, const json_t* json, tes_step_t* step);

// After TES_INCONCLUSIVE all the steps were read, but some kernels are refused.
tes_status_t tes_read_steps(tes_reader_t* reader, const json_t* object, tes_steps_t* out_steps);

// The blocks of a branch or a loop, whose operands and results have been read.
tes_status_t tes_read_control(tes_reader_t* reader, const json_t* json, tes_step_t* step);

// Whether two shapes are equal, but that a kernel has taken one of them for semaphores.
bool tes_read_is_alike(tes_shape_t a, tes_shape_t b);

// Each of `targets` may be the memory of its source, and so must be like it.
void tes_read_bind(tes_reader_t* reader, const int* sources, size_t count, tes_value_ids_t targets);

// What a kernel has told of a value also holds for those that share its memory.
void tes_read_describe_bound_values(const tes_reader_t* reader);

#endif  // TESSERA_PALLAS_READER_H_
