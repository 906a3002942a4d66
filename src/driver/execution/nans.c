// The host's part in a simulation that follows NaNs: it gives origins to those of inputs, constants
// and host ops, and finds the oldest in an output.

#include "src/driver/execution/runner.h"

tes_status_t tes_runner_claim_nans(const tes_runner_t* run, tes_machine_buffer_t* buffer,
                                   const tes_loc_t* loc, const char* text) {
  if (!run->execution->options.follows_nans) return TES_OK;
  return tes_machine_buffer_claim_nans(run->machine, buffer, loc, text);
}

// An older export has no places for its ops, and an op may have no line.
static int64_t mark_of_op(const tes_runner_t* run, const tes_step_t* step, size_t op) {
  bool is_placed = op < step->segment_places.count && step->segment_places.items[op].line > 0;
  return tes_machine_nan_mark(run->machine,
                              is_placed ? &step->segment_places.items[op] : &step->loc,
                              "this makes a NaN, outside the kernels");
}

// Gives the greatest mark below `limit`, after replacing those that equal it with `replacement`.
static int64_t replace_mark(const tes_host_request_t* request, int64_t limit, int64_t replacement) {
  int64_t next = 0;
  for (size_t i = 0; i < request->output_count; i++) {
    for (int device = 0; device < request->devices; device++) {
      tes_marks_t marks = request->outputs[i].marks[device];
      for (tes_mark_run_t* run = marks.items; marks.count && run < marks.items + marks.count;
           run++) {
        if (run->mark < limit) next = TES_MAX(next, run->mark);
        if (run->mark == limit) run->mark = replacement;
      }
    }
  }
  return next;
}

// The ops are taken in their order, as that makes the earlier origin the older.
void tes_runner_name_nans(const tes_runner_t* run, const tes_step_t* step,
                          const tes_host_request_t* request) {
  int64_t mark = replace_mark(request, TES_MARK_UNWRITTEN, TES_MARK_UNWRITTEN);
  while (mark) {
    size_t op = (size_t)(TES_MARK_UNWRITTEN - 1 - mark);
    mark = replace_mark(request, mark, mark_of_op(run, step, op));
  }
}

static int64_t global_element(const tes_shape_t* global, const tes_shape_t* part,
                              const int64_t* offsets, int64_t element) {
  int64_t index = 0;
  int64_t stride = 1;
  for (int d = part->rank - 1; d >= 0; d--) {
    index += (offsets[d] + element % part->dims[d]) * stride;
    element /= part->dims[d];
    stride *= global->dims[d];
  }
  return index;
}

// Of the devices that hold the same part, only the first gives it to the output.
tes_nan_t tes_execution_oldest_nan(const tes_execution_t* execution, const tes_port_t* port) {
  const tes_runner_t* run = execution->runner;
  const tes_shape_t* part = &run->program->values.items[port->value].shape;
  tes_map_t seen = {0};  // by offsets
  tes_nan_t oldest = {0};
  for (int device = 0; device < run->devices; device++) {
    int64_t offsets[TES_MAX_RANK] = {0};
    tes_port_offsets(port, &run->program->mesh, device, offsets);
    if (tes_map_insert(run->arena, &seen, offsets, sizeof offsets)->integer++) continue;
    tes_nan_t nan =
        tes_machine_buffer_oldest_nan(run->machine, tes_runner_buffer(run, port->value), device);
    if (nan.age <= oldest.age) continue;
    oldest = nan;
    if (port->split_count) {
      oldest.element = global_element(&port->global, part, offsets, nan.element);
    }
  }
  return oldest;
}
