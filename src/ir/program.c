#include "src/ir/program.h"

int tes_mesh_devices(const tes_mesh_t* mesh) {
  int devices = 1;
  for (int axis = 0; axis < mesh->rank; axis++) devices *= mesh->dims[axis];
  return devices;
}

bool tes_steps_have_ptx(const tes_steps_t* steps) {
  for (size_t i = 0; i < steps->count; i++) {
    const tes_step_t* step = &steps->items[i];
    if (step->ptx) return true;
    for (size_t k = 0; k < step->blocks.count; k++) {
      if (tes_steps_have_ptx(&step->blocks.items[k].steps)) return true;
    }
  }
  return false;
}

int tes_program_add_value(tes_arena_t* arena, tes_program_t* program, tes_value_t value) {
  TES_PUSH(arena, &program->values, value);
  return (int)program->values.count - 1;
}

tes_port_t tes_program_port(const tes_program_t* program, int value, bool replicated) {
  tes_port_t port = {.value = value, .global = program->values.items[value].shape};
  if (replicated || port.global.rank == 0) return port;
  for (int axis = 0; axis < program->mesh.rank; axis++) {
    port.splits[port.split_count++] = (tes_split_t){.dim = 0, .axis = axis};
    port.global.dims[0] *= program->mesh.dims[axis];
  }
  return port;
}

static int coordinate(const tes_mesh_t* mesh, int device, int axis) {
  for (int minor = mesh->rank - 1; minor > axis; minor--) device /= mesh->dims[minor];
  return device % mesh->dims[axis];
}

void tes_port_offsets(const tes_port_t* port, const tes_mesh_t* mesh, int device,
                      int64_t out_offsets[TES_MAX_RANK]) {
  tes_shape_t part = port->global;
  for (int dim = 0; dim < TES_MAX_RANK; dim++) out_offsets[dim] = 0;
  for (int i = 0; i < port->split_count; i++) {
    tes_split_t split = port->splits[i];
    part.dims[split.dim] /= mesh->dims[split.axis];
    out_offsets[split.dim] += part.dims[split.dim] * coordinate(mesh, device, split.axis);
  }
}
