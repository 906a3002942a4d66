#include "src/machine/tpu/peers.h"

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"

enum { DEVICE_ID, CORE_ID, SUBCORE_ID };

typedef struct {
  int device;
  int number;
  int subcore;
} place_t;

static int subcores_of(const tes_team_t* team) { return TES_MAX(team->code->kernel->subcores, 1); }
static int cores_of(const tes_team_t* team) { return team->cores_per_device / subcores_of(team); }

static tes_core_t* core_at(const tes_team_t* team, place_t place) {
  return &team->cores[place.device * team->cores_per_device + place.number * subcores_of(team) +
                      place.subcore];
}

static const tes_root_t* root_of(const tes_core_t* core, const tes_view_t* view) {
  return &core->team->code->roots.items[view->root];
}

static tes_core_kind_t owner_of(const tes_core_t* core, const tes_root_t* root) {
  return root->is_foreign ? root->owner : tes_core_kind(core);
}

// The subcores of one SparseCore have its number in common. A TensorCore's has nothing to do with
// it.
static bool number_alike(tes_core_kind_t a, tes_core_kind_t b) {
  return (a == TES_CORE_TENSOR) == (b == TES_CORE_TENSOR);
}

// --- Who holds a root ----------------------------------------------------------------------------

tes_core_t* tes_peer_find_holder(tes_teams_t teams, tes_core_t* core, const tes_root_t* root) {
  if (!root->is_foreign && root->scope != TES_SCOPE_LAUNCH) return core;
  int number = tes_pod_core(core)->number;
  bool is_argument = root->reg != TES_NONE;
  for (size_t i = 0; (root->is_foreign || is_argument) && i < teams.count; i++) {
    const tes_team_t* team = teams.items[i];
    tes_core_kind_t kind = team->code->kernel->core_kind;
    bool has_its_core = number_alike(kind, tes_core_kind(core)) && number < cores_of(team);
    bool holds_it = root->is_foreign ? kind == root->owner
                                     : kind != TES_CORE_TENSOR &&
                                           (has_its_core || tes_core_kind(core) == TES_CORE_TENSOR);
    if (holds_it) return core_at(team, (place_t){core->device, has_its_core ? number : 0, 0});
  }
  return core_at(core->team, (place_t){core->device, number, 0});
}

tes_memory_t* tes_peer_find_barrier(tes_core_t* core, const tes_root_t* root) {
  const tes_kernel_t* kernel = core->team->code->kernel;
  int key[] = {kernel->collective_id, (int)kernel->core_kind, core->device, core->seat};
  tes_machine_t* machine = core->machine;
  tes_map_value_t* barrier =
      tes_map_insert(machine->arena, &tes_pod(machine)->barriers, key, sizeof key);
  if (!barrier->pointer) barrier->pointer = tes_core_create_memory(core, root);
  return barrier->pointer;
}

// --- Where a DMA or a signal goes ----------------------------------------------------------------

static bool is_below(tes_core_t* core, const tes_instr_t* in, const char* what, int number,
                     int count) {
  if (number >= 0 && number < count) return true;
  tes_fault(core, in, TES_VERDICT_BOUNDS, NULL,
            "this goes to %s %d, but the kernel runs on %ss 0 to %d", what, number, what,
            count - 1);
  return false;
}

static tes_core_t* checked_core_at(tes_core_t* core, const tes_instr_t* in, const tes_team_t* team,
                                   place_t place) {
  int devices = core->machine->options.devices;
  if (place.device < 0 || place.device >= devices) {
    tes_fault(core, in, TES_VERDICT_BOUNDS, NULL,
              "this goes to device %d, but the devices are 0 to %d", place.device, devices - 1);
    return NULL;
  }
  bool exists = is_below(core, in, "core", place.number, cores_of(team)) &&
                is_below(core, in, "subcore", place.subcore, subcores_of(team));
  return exists ? core_at(team, place) : NULL;
}

static int id_or(const tes_core_t* core, const tes_operand_t* id, int fallback) {
  return id->reg == TES_NONE ? fallback : tes_scalar(core, id);
}

tes_core_t* tes_peer_find(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* semaphore,
                          const tes_operand_t* ids) {
  if (!tes_poison_check_control(core, in, "where this goes")) return NULL;
  tes_core_kind_t kind = owner_of(core, root_of(core, tes_view(core, semaphore)));
  const tes_pod_core_t* own = tes_pod_core(core);
  bool is_to_vector = kind == TES_CORE_SPARSE_VECTOR;
  place_t place = {id_or(core, &ids[DEVICE_ID], core->device),
                   id_or(core, &ids[CORE_ID], own->number),
                   id_or(core, &ids[SUBCORE_ID], is_to_vector ? own->subcore : 0)};
  if (ids[CORE_ID].reg == TES_NONE && kind != tes_core_kind(core)) {
    tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
              "this goes from a %s to a %s, and does not say to which",
              tes_core_kind_noun(tes_core_kind(core)), tes_core_kind_noun(kind));
    return NULL;
  }
  // Before version 14, Mosaic counts all of a device's vector subcores with the id of the core.
  if (is_to_vector && ids[CORE_ID].reg != TES_NONE && ids[SUBCORE_ID].reg == TES_NONE) {
    place.subcore = place.number % core->machine->options.chip->sparse_subcores;
    place.number /= core->machine->options.chip->sparse_subcores;
  }
  return checked_core_at(core, in, tes_pod(core->machine)->teams[kind], place);
}

tes_core_t* tes_peer_find_subcore(tes_core_t* core, const tes_instr_t* in, int subcore) {
  place_t place = {core->device, tes_pod_core(core)->number, subcore};
  return checked_core_at(core, in, core->team, place);
}

// Whether `core` can mean just one memory by this root.
static bool means_one_memory(const tes_core_t* core, const tes_root_t* root) {
  tes_core_kind_t kind = tes_core_kind(core);
  if (root->scope == TES_SCOPE_LAUNCH) return kind != TES_CORE_TENSOR;
  if (!root->is_foreign) return true;
  const tes_team_t* owners = tes_pod(core->machine)->teams[root->owner];
  bool has_its_core =
      number_alike(kind, root->owner) && tes_pod_core(core)->number < cores_of(owners);
  return subcores_of(owners) == 1 && (has_its_core || cores_of(owners) == 1);
}

static bool refuse_view(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
            "several cores have a %s of their own, and which of them this means is not known",
            view->memory->name);
  return false;
}

bool tes_peer_check_implied(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  return means_one_memory(core, root_of(core, view)) || refuse_view(core, in, view);
}

bool tes_peer_view(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* operand,
                   tes_core_t* peer, tes_view_t* out_view) {
  tes_view_assign(out_view, tes_view(core, operand));
  const tes_root_t* root = root_of(core, out_view);
  if (root->scope == TES_SCOPE_BARRIER) {
    out_view->memory = tes_peer_find_barrier(peer, root);
    return tes_memory_provide(core->machine, out_view->memory, false, *in->loc) == TES_OK;
  }
  bool peer_has_root = peer->team == core->team || root->reg != TES_NONE;
  if (!peer_has_root || !means_one_memory(peer, root_of(peer, out_view))) {
    return refuse_view(core, in, out_view);
  }
  out_view->memory = peer->memories[out_view->root];
  return true;
}

// --- What a code may do with memory that is not its own ------------------------------------------

static bool may_be(const tes_code_t* code, const tes_operand_t* operand,
                   bool (*is_such)(const tes_root_t* root)) {
  if (operand->reg == TES_NONE || !tes_operand_is_view(operand)) return false;
  int group = code->roots.items[code->registers.items[operand->reg].root].group;
  for (size_t i = 0; i < code->roots.count; i++) {
    if (code->roots.items[i].group == group && is_such(&code->roots.items[i])) return true;
  }
  return false;
}

static bool is_foreign(const tes_root_t* root) { return root->is_foreign; }

static bool needs_own_memory(const tes_instr_t* in, int index) {
  tes_op_kind_t kind = in->opcode->kind;
  if (kind == TES_OP_TPU_ENQUEUE_DMA || kind == TES_OP_TPU_SEM_SIGNAL) return false;
  const tes_operand_t* arg = &in->args[index];
  if (arg->role == TES_ROLE_READ || arg->role == TES_ROLE_WRITE) return true;
  bool is_semaphore = tes_dtype_info(tes_operand_dtype(arg))->kind == TES_KIND_SYNC;
  return is_semaphore && (in->out.reg == TES_NONE || !tes_operand_is_view(&in->out));
}

static tes_status_t check_foreign_uses(tes_decoder_t* d, const tes_instr_t* in) {
  for (int i = 0; i < in->arg_count; i++) {
    if (!may_be(d->code, &in->args[i], is_foreign) || !needs_own_memory(in, i)) continue;
    return tes_decode_refuse(
        d, "%s is another kind of core's, and only a plain DMA or a signal can reach it",
        d->code->roots.items[d->code->registers.items[in->args[i].reg].root].name);
  }
  return TES_OK;
}

static bool allocates_shared(const tes_instr_t* in) {
  return in->opcode->kind == TES_OP_MEMREF_ALLOCA && in->out.type->space == TES_SPACE_VMEM_SHARED;
}

// Subcores end a scope at different times, so if VMEM_SHARED were allocated anew, one could still
// be using the addresses that another has for something else. Allocations that are all made once,
// and side by side, are like scratch.
static tes_status_t check_shared_allocation(tes_decoder_t* d, const tes_instr_t* in) {
  bool is_alone = in->loop == TES_NONE;
  const tes_code_t* part = d->code;
  do {
    for (size_t i = 0; i < part->instrs.count; i++) {
      const tes_instr_t* other = &part->instrs.items[i];
      is_alone &= !allocates_shared(other) ||
                  mlirBlockEqual(mlirOperationGetBlock(other->op), mlirOperationGetBlock(in->op));
    }
  } while ((part = part->next_part) != d->code);
  return is_alone ? TES_OK
                  : tes_decode_refuse(d,
                                      "VMEM_SHARED that is allocated in a loop, or in several "
                                      "scopes, is not modelled; make it the kernel's scratch");
}

static bool has_part(const tes_code_t* code, tes_core_kind_t kind) {
  const tes_code_t* part = code;
  while (part->kernel->core_kind != kind && part->next_part != code) part = part->next_part;
  return part->kernel->core_kind == kind;
}

static tes_status_t check_root(tes_decoder_t* d, const tes_root_t* root) {
  const tes_code_t* code = d->code;
  if (root->is_foreign && !has_part(code, root->owner)) {
    return tes_decode_refuse(d, "%s is a %s's, and none runs this launch", root->name,
                             tes_core_kind_noun(root->owner));
  }
  if (root->space != TES_SPACE_VMEM_SHARED) return TES_OK;
  if (root->scope == TES_SCOPE_PROGRAM) {
    return tes_decode_refuse(d, "%s is in VMEM_SHARED, which is modelled only as scratch",
                             root->name);
  }
  if (has_part(code, TES_CORE_SPARSE_SCALAR) || has_part(code, TES_CORE_SPARSE_VECTOR)) {
    return TES_OK;
  }
  return tes_decode_refuse(d, "%s is in VMEM_SHARED, which only a SparseCore has", root->name);
}

tes_status_t tes_peer_check_code(tes_decoder_t* d) {
  const tes_code_t* code = d->code;
  bool has_foreign = false;
  for (size_t i = 0; i < code->roots.count; i++) {
    TES_TRY(check_root(d, &code->roots.items[i]));
    has_foreign |= code->roots.items[i].is_foreign;
  }
  for (size_t i = 0; i < code->instrs.count; i++) {
    const tes_instr_t* in = &code->instrs.items[i];
    d->op = in->op;
    if (has_foreign) TES_TRY(check_foreign_uses(d, in));
    if (allocates_shared(in)) TES_TRY(check_shared_allocation(d, in));
  }
  return TES_OK;
}
