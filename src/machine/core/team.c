// Sets up the cores that run a kernel: their plan, their memories and their frames.

#include "src/machine/core/coverage.h"
#include "src/machine/core/record.h"
#include "src/machine/core/tally.h"

static void create_core(tes_machine_t* machine, tes_team_t* team, int number) {
  const tes_code_t* code = team->code;
  tes_core_t* core = &team->cores[number];
  *core = (tes_core_t){.machine = machine,
                       .team = team,
                       .home = core,
                       .leader = core,
                       .device = number / team->cores_per_device,
                       .index = number % team->cores_per_device,
                       .seat = number % team->cores_per_device};
  core->memories = TES_NEW_ARRAY(machine->arena, tes_memory_t*, code->roots.count);
  core->iterations = TES_NEW_ARRAY(machine->arena, tes_iteration_t, code->loops.count);
  core->executions = TES_NEW_ARRAY(machine->arena, tes_executions_t, code->scopes.count);
  code->rules->init_core(core, core->index);
}

static tes_team_t* create_team(tes_machine_t* machine, const tes_code_t* code, int cores) {
  tes_arena_t* arena = machine->arena;
  tes_team_t* team = TES_NEW(arena, tes_team_t);
  team->code = code;
  team->cores_per_device = cores;
  team->core_count = team->cores_per_device * machine->options.devices;
  team->cores = TES_NEW_ARRAY(arena, tes_core_t, team->core_count);
  team->wanted = TES_NEW_ARRAY(arena, const tes_loc_t*, tes_code_buffer_count(code));
  team->sites = TES_NEW_ARRAY(arena, tes_id_t, code->instrs.count);
  team->branches = TES_NEW_ARRAY(arena, int, code->instrs.count);
  for (int i = 0; i < team->core_count; i++) create_core(machine, team, i);
  tes_tally_attach(team);
  for (size_t i = 0; machine->trace && i < code->controls.count; i++) {
    const tes_control_t* control = &code->controls.items[i];
    tes_assumption_t assumption = {tes_record_site(machine, control->loc), control->name};
    TES_PUSH(machine->trace->arena, &machine->trace->assumptions, assumption);
  }
  return team;
}

// A buffer that has values must go on having the right ones, so they are all wanted.
static void update_plan(tes_machine_t* machine, tes_team_t* team,
                        tes_machine_buffer_t* const* buffers) {
  for (int i = 0; i < tes_code_buffer_count(team->code); i++) {
    const tes_loc_t* wanted = buffers[i]->options.has_values ? &team->code->kernel->loc : NULL;
    if (wanted != team->wanted[i]) team->plan = NULL;
    team->wanted[i] = wanted;
  }
  if (team->plan) return;
  team->plan = tes_code_plan(machine->arena, team->code, &machine->options, team->wanted);
  if (!machine->trace) return;
  tes_coverage_list_branches(machine, team);
  for (int i = 0; i < (int)team->code->roots.count; i++) {
    machine->trace->control_reads_writable |=
        team->code->roots.items[i].is_written && tes_slice_need(&team->plan->slice, team->code, i);
  }
}

tes_memory_t* tes_core_create_memory(tes_core_t* core, const tes_root_t* root) {
  tes_memory_t* memory =
      tes_memory_create(core->machine, root->name, &root->shape, root->space, core->device);
  memory->why_unwritten = root->why_unwritten;
  memory->owner = core;
  memory->scope = root->scope;
  memory->arrivals = root->arrivals;
  return memory;
}

// Gives a core its memory for a root that it holds: the program's buffer, the scratch that it
// shares with its home, or its own, which starts each launch unwritten.
static tes_status_t bind_root(tes_core_t* core, int index, tes_machine_buffer_t* const* buffers) {
  const tes_code_t* code = core->team->code;
  const tes_root_t* root = &code->roots.items[index];
  tes_memory_t** memory = &core->memories[index];
  if (root->scope == TES_SCOPE_PROGRAM) {
    TES_TRY(tes_machine_buffer_bind(buffers[index], core, index));
    if (!(*memory)->first_launch) (*memory)->first_launch = (tes_id_t)core->machine->launches + 1;
    return TES_OK;
  }
  if (root->scope == TES_SCOPE_KERNEL && core->home != core) {
    *memory = core->home->memories[index];
    return TES_OK;
  }
  if (!*memory) *memory = tes_core_create_memory(core, root);
  bool is_needed = tes_slice_need(&core->team->plan->slice, code, index) != NULL;
  TES_TRY(tes_memory_provide(core->machine, *memory, is_needed, code->kernel->loc));
  tes_memory_mark_unwritten(core->machine, *memory);
  return TES_OK;
}

static tes_core_t* find_holder(tes_teams_t teams, tes_core_t* core, int index) {
  const tes_code_t* code = core->team->code;
  if (!code->rules->find_holder) return core;
  return code->rules->find_holder(teams, core, &code->roots.items[index]);
}

static tes_status_t bind_own_roots(tes_teams_t teams, tes_core_t* core,
                                   tes_machine_buffer_t* const* buffers) {
  const tes_code_t* code = core->team->code;
  for (int i = 0; i < (int)code->roots.count; i++) {
    const tes_root_t* root = &code->roots.items[i];
    tes_core_t* holder = find_holder(teams, core, i);
    if (root->scope == TES_SCOPE_BARRIER) {
      core->memories[i] = code->rules->find_lasting_memory(holder, root);
      TES_TRY(tes_memory_provide(core->machine, core->memories[i], false, code->kernel->loc));
    } else if (holder == core) {
      TES_TRY(bind_root(core, i, buffers));
    }
  }
  return TES_OK;
}

static void bind_other_roots(tes_teams_t teams, tes_core_t* core) {
  const tes_code_t* code = core->team->code;
  for (int i = 0; i < (int)code->roots.count; i++) {
    if (code->roots.items[i].scope == TES_SCOPE_BARRIER) continue;
    core->memories[i] = find_holder(teams, core, i)->memories[i];
  }
}

static int64_t frame_bytes(const tes_team_t* team) {
  return team->plan->frame_words * (int64_t)sizeof(tes_word_t);
}

static tes_status_t create_frame(tes_core_t* core) {
  const tes_code_t* code = core->team->code;
  const int64_t* places = core->team->plan->places;
  core->values = core->frame = tes_machine_allocate(core->machine, frame_bytes(core->team));
  if (!core->frame) {
    return tes_machine_out_of_memory(core->machine, code->kernel->loc, "holding the kernel's tiles",
                                     frame_bytes(core->team));
  }
  for (size_t reg = 0; reg < code->registers.count; reg++) {
    const tes_register_t* info = &code->registers.items[reg];
    if (info->is_constant && places[reg] != TES_NONE) core->frame[places[reg]] = info->constant;
  }
  for (int i = 0; i < (int)code->roots.count; i++) {
    const tes_root_t* root = &code->roots.items[i];
    if (root->reg == TES_NONE || places[root->reg] == TES_NONE) continue;
    tes_view_t* view = (tes_view_t*)(core->frame + places[root->reg]);
    tes_view_whole(view, core->memories[i], i, &root->shape);
    view->no_store = root->no_store;
  }
  return TES_OK;
}

tes_team_t* tes_team_find(tes_machine_t* machine, const tes_launch_part_t* part) {
  uintptr_t key[] = {(uintptr_t)part->code, (uintptr_t)part->cores};
  tes_map_value_t* known = tes_map_insert(machine->arena, &machine->teams, key, sizeof key);
  if (!known->pointer) known->pointer = create_team(machine, part->code, part->cores);
  update_plan(machine, known->pointer, part->buffers);
  return known->pointer;
}

tes_status_t tes_teams_prepare(tes_teams_t teams, const tes_launch_part_t* parts) {
  for (size_t t = 0; t < teams.count; t++) {
    for (int i = 0; i < teams.items[t]->core_count; i++) {
      TES_TRY(bind_own_roots(teams, &teams.items[t]->cores[i], parts[t].buffers));
    }
  }
  for (size_t t = 0; t < teams.count; t++) {
    for (int i = 0; i < teams.items[t]->core_count; i++) {
      bind_other_roots(teams, &teams.items[t]->cores[i]);
      TES_TRY(create_frame(&teams.items[t]->cores[i]));
    }
  }
  return TES_OK;
}

void tes_team_release_frames(tes_team_t* team) {
  for (tes_core_t* core = team->cores; core < team->cores + team->core_count; core++) {
    tes_machine_free(core->machine, core->values, frame_bytes(team));
    tes_machine_free(core->machine, core->poison, frame_bytes(team));
    tes_machine_free(core->machine, core->tainted, (int64_t)team->code->registers.count);
    core->frame = core->values = core->poison = NULL;
    core->tainted = NULL;
  }
}

void tes_core_rewind(tes_core_t* core) {
  core->next = core->team->plan->instrs;
  core->state = TES_PROGRESS_GO;
  core->is_waiting = false;
  for (size_t i = 0; i < core->team->code->scopes.count; i++) {
    core->executions[i].current = 0;
    core->executions[i].ids.count = 0;
    core->executions[i].ended_at = 0;
  }
}

// Memory becomes unwritten when a scope ends, not when the next begins, because another device may
// write to it before its owner has got that far.
void tes_core_end_scope(tes_core_t* core, int scope) {
  const tes_code_t* code = core->team->code;
  int first = code->scopes.items[scope].first_root;
  for (int i = first; i != TES_NONE; i = code->roots.items[i].next_in_scope) {
    tes_memory_mark_unwritten(core->machine, core->memories[i]);
  }
  core->executions[scope].current++;
}
