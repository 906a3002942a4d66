// How a grid is read from a kernel, and run cluster by cluster.

#include <inttypes.h>

#include "mlir-c/BuiltinAttributes.h"
#include "src/machine/core/decode.h"
#include "src/machine/core/record.h"
#include "src/machine/hopper/hopper.h"
#include "src/machine/hopper/register_pool.h"

#define MAX_BLOCKS (INT32_MAX - 1)
#define MAX_WARPGROUPS 8
#define MAX_CLUSTER 8
#define LANE_GROUP_BASE 16  // above any size of a cluster or a block

static const char grid_attribute[] = "hopper.grid";

bool tes_cluster_has_grid(const tes_kernel_t* kernel) {
  return !mlirAttributeIsNull(tes_op_attribute(kernel->function, grid_attribute));
}

static tes_status_t begin_code(tes_decoder_t* d) {
  tes_cluster_t* cluster = d->code->chip_state = TES_NEW(d->arena, tes_cluster_t);
  int64_t grid[TES_MAX_RANK];
  int rank = tes_decode_ints(d, grid_attribute, grid);
  int64_t blocks = rank < 1 || rank > 3 ? 0 : 1;
  for (int axis = 0; axis < 3; axis++) {
    cluster->grid[axis] = axis < rank ? TES_MAX(grid[axis], 0) : 1;
    blocks = TES_MIN(blocks * TES_MIN(cluster->grid[axis], MAX_BLOCKS + 1), MAX_BLOCKS + 1);
  }
  int64_t warpgroups = tes_decode_int(d, "hopper.warpgroups", 1);
  if (blocks < 1 || blocks > MAX_BLOCKS || warpgroups < 1 || warpgroups > MAX_WARPGROUPS) {
    return tes_decode_refuse(d, "a grid has 1 to %d blocks, each of 1 to %d warpgroups", MAX_BLOCKS,
                             MAX_WARPGROUPS);
  }
  int64_t size = tes_decode_int(d, "hopper.cluster", 1);
  if (size < 1 || size > MAX_CLUSTER || cluster->grid[0] % size != 0) {
    return tes_decode_refuse(d, "a cluster has 1 to %d blocks, and divides the grid", MAX_CLUSTER);
  }
  cluster->warpgroups = (int)warpgroups;
  cluster->blocks = (int)size;
  cluster->sync_root = TES_NONE;
  d->code->cores = cluster->warpgroups * cluster->blocks;
  return TES_OK;
}

static void describe_argument(tes_decoder_t* d, int index, tes_root_t* root) {
  MlirAttribute all = tes_op_attribute(d->code->kernel->function, "arg_attrs");
  if (mlirAttributeIsNull(all) || index >= mlirArrayAttrGetNumElements(all)) return;
  MlirAttribute own = mlirArrayAttrGetElement(all, index);
  root->arrivals = (int)tes_attribute_int(tes_dictionary_get(own, "hopper.arrivals"), 1);
}

tes_status_t tes_cluster_decode_count(tes_decoder_t* d, tes_instr_t* in, const char* attribute) {
  in->immediate = tes_decode_int(d, attribute, 0);
  if (in->immediate >= 0 && in->immediate <= INT32_MAX) return TES_OK;
  return tes_decode_refuse(d, "its attribute %s must not be negative", attribute);
}

static tes_status_t check_launch(tes_machine_t* machine, const tes_launch_part_t* parts,
                                 size_t count) {
  const tes_code_t* code = parts[0].code;
  if (count == 1 && parts[0].cores == code->cores) return TES_OK;
  return tes_error(machine->diag, code->kernel->loc,
                   "on Hopper %s runs alone, on clusters of %d warpgroups", code->kernel->name,
                   code->cores);
}

// It gets its name and its lane as it starts each block.
static void init_core(tes_core_t* core, int number) {
  const tes_code_t* code = core->team->code;
  core->index = number % tes_cluster(code)->warpgroups;
  core->home = core - core->index;
  core->leader = core - number;
  core->team->lanes_per_scope = code->cores;
  core->chip_state = TES_NEW(core->machine->arena, tes_warpgroup_t);
  tes_warpgroup(core)->flights =
      TES_NEW_ARRAY(core->machine->arena, tes_flight_t, code->registers.count);
}

static void start_block(tes_core_t* core, int64_t block) {
  tes_machine_t* machine = core->machine;
  const tes_code_t* code = core->team->code;
  const tes_cluster_t* cluster = tes_cluster(code);
  tes_warpgroup_t* warpgroup = tes_warpgroup(core);
  warpgroup->block[0] = block % cluster->grid[0];
  warpgroup->block[1] = block / cluster->grid[0] % cluster->grid[1];
  warpgroup->block[2] = block / cluster->grid[0] / cluster->grid[1];
  core->name =
      tes_format(tes_record_arena(machine), "warpgroup %d of block %" PRId64, core->index, block);
  core->home_name = strstr(core->name, "block");
  if (machine->trace) {
    // The lanes of a cluster must be numbered in a row, so each shape of cluster has its own.
    int64_t group =
        (block * LANE_GROUP_BASE + cluster->blocks) * LANE_GROUP_BASE + cluster->warpgroups;
    core->lane = tes_record_lane(machine, core->device, group, core->index, core->name);
  }
  warpgroup->wgmmas_retired = warpgroup->wgmmas_started;
  warpgroup->syncs = 0;
  tes_register_pool_reset(core);
  core->executions[TES_SCOPE_KERNEL].last = 0;
  for (size_t i = 0; i < code->roots.count; i++) {
    const tes_memory_t* memory = core->memories[i];
    if (!memory->counters) continue;
    memset(memory->counters, 0, sizeof *memory->counters * (size_t)memory->shadow.elements);
  }
}

static bool run_cluster(tes_machine_t* machine, tes_cores_t cores, int64_t first_block) {
  int warpgroups = tes_cluster(cores.first->team->code)->warpgroups;
  for (int i = 0; i < cores.count; i++) start_block(&cores.first[i], first_block + i / warpgroups);
  tes_cores_enter(machine, cores);
  bool have_ended = tes_cores_run(machine, &cores, 1);
  for (int i = 0; i < cores.count; i += warpgroups) {
    tes_core_end_scope(&cores.first[i], TES_SCOPE_KERNEL);
  }
  return have_ended;
}

// A cluster is a part of the trace. False if the verifier has seen enough.
static bool end_part(tes_machine_t* machine, tes_cores_t cores, tes_part_t part) {
  tes_trace_t* trace = machine->trace;
  const tes_code_t* code = cores.first->team->code;
  tes_warpgroup_t* leader = tes_warpgroup(cores.first);
  if (!leader->written) {
    leader->written = TES_NEW_ARRAY(machine->arena, tes_id_t, code->roots.count);
  }
  for (int i = 0; i < tes_code_buffer_count(code); i++) {
    if (!code->roots.items[i].is_written) continue;
    leader->written[part.written_count++] = cores.first->memories[i]->event_id.id;
  }
  part.written = leader->written;
  part.first_lane = cores.first->lane;
  part.lane_count = cores.count;
  part.pins_ids = trace->faults.count || machine->origins[0].count || machine->origins[1].count;
  part.writer_bytes = tes_machine_bytes(machine);
  if (trace->end_part(trace->part_context, trace, &part)) return true;
  if (!trace->omission_site) trace->omission_site = tes_record_site(machine, &code->kernel->loc);
  return false;
}

static bool run_launch(tes_machine_t* machine, tes_teams_t teams) {
  const tes_team_t* team = teams.items[0];
  const tes_cluster_t* cluster = tes_cluster(team->code);
  int64_t blocks = cluster->grid[0] * cluster->grid[1] * cluster->grid[2];
  bool has_parts = machine->trace && machine->trace->end_part;
  bool have_ended = true;
  for (int first = 0; first < team->core_count; first += team->cores_per_device) {
    tes_cores_t cores = {team->cores + first, team->cores_per_device};
    for (int64_t block = 0; block < blocks && !tes_machine_is_over(machine);
         block += cluster->blocks) {
      tes_part_t part = {.is_first = block == 0, .is_last = block + cluster->blocks == blocks};
      if (has_parts) part.start = tes_trace_mark(machine->trace);
      have_ended &= run_cluster(machine, cores, block);
      if (has_parts && !tes_machine_is_over(machine) && !end_part(machine, cores, part)) {
        return false;
      }
    }
  }
  return have_ended;
}

tes_blocks_t tes_cluster_targets(const tes_core_t* core, bool is_multicast) {
  if (!is_multicast) return (tes_blocks_t){core->home, core->home + 1, 1};
  return (tes_blocks_t){core->leader, core->leader + core->team->cores_per_device,
                        tes_cluster(core->team->code)->warpgroups};
}

const tes_chip_rules_t tes_machine_hopper_rules = {
    .begin_code = begin_code,
    .describe_argument = describe_argument,
    .check_launch = check_launch,
    .init_core = init_core,
    .run_launch = run_launch,
    .watch = tes_warpgroup_watch,
    .describe_wait = tes_mbarrier_describe_wait,
};
