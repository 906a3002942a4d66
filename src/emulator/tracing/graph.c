#include "src/emulator/tracing/graph.h"

#include <string.h>

// A longer detour is taken to be control.
enum { MAX_BLOCKS = 64, MAX_INSTRUCTIONS = 4096 };

typedef struct {
  tes_arena_t* arena;
  const tes_ptx_kernel_t* kernel;
  const tes_emu_nature_t* natures;
  tes_emu_graph_t graph;
  uint32_t* block_at;  // by instruction: one more than the block that starts there, or 0
  // By slot, in the detour at hand: the blocks that write it, and those at whose start it is sure
  // to have been written, a bit for each.
  uint64_t* written_in;
  uint64_t* written_by;
  bool* is_listed;
} builder_t;

static uint32_t target_of(const tes_ptx_instruction_t* branch) {
  return (uint32_t)branch->operands[0].number;
}

static void find_blocks(builder_t* builder) {
  const tes_ptx_instruction_t* instructions = builder->kernel->instructions.items;
  uint32_t count = (uint32_t)builder->kernel->instructions.count;
  uint32_t* block_at = builder->block_at = TES_NEW_ARRAY(builder->arena, uint32_t, count + 1);
  block_at[0] = block_at[count] = 1;
  for (uint32_t i = 0; i < count; i++) {
    tes_emu_duty_t role = builder->natures[i].role;
    if (role == TES_EMU_ROLE_BRANCH) block_at[target_of(&instructions[i])] = 1;
    if (role == TES_EMU_ROLE_BRANCH || role == TES_EMU_ROLE_EXIT) block_at[i + 1] = 1;
  }
  for (uint32_t i = 0; i <= count; i++) {
    if (block_at[i]) {
      TES_PUSH(builder->arena, &builder->graph.blocks,
               (tes_emu_basic_block_t){.first = i, .end = i});
      block_at[i] = (uint32_t)builder->graph.blocks.count;
    }
    builder->graph.blocks.items[builder->graph.blocks.count - 1].end += i < count;
  }
}

static void link_blocks(const builder_t* builder) {
  for (uint32_t b = 0; b + 1 < builder->graph.blocks.count; b++) {
    tes_emu_basic_block_t* block = &builder->graph.blocks.items[b];
    const tes_ptx_instruction_t* last = &builder->kernel->instructions.items[block->end - 1];
    tes_emu_duty_t role = builder->natures[block->end - 1].role;
    if (role == TES_EMU_ROLE_BRANCH) {
      block->successors[block->successor_count++] = builder->block_at[target_of(last)] - 1;
    }
    if (last->guard || (role != TES_EMU_ROLE_BRANCH && role != TES_EMU_ROLE_EXIT)) {
      block->successors[block->successor_count++] = b + 1;
    }
  }
}

// Reverse post-order.
static void order_blocks(builder_t* builder) {
  tes_emu_graph_t* graph = &builder->graph;
  uint32_t* visits = TES_NEW_ARRAY(builder->arena, uint32_t, graph->blocks.count);
  tes_emu_numbers_t path = {0};
  tes_emu_numbers_t finished = {0};
  TES_PUSH(builder->arena, &path, 0);
  visits[0] = 1;
  while (path.count) {
    uint32_t at = path.items[path.count - 1];
    const tes_emu_basic_block_t* block = &graph->blocks.items[at];
    if (visits[at] > block->successor_count) {
      TES_PUSH(builder->arena, &finished, at);
      path.count--;
      continue;
    }
    uint32_t next = block->successors[visits[at]++ - 1];
    if (visits[next]) continue;
    visits[next] = 1;
    TES_PUSH(builder->arena, &path, next);
  }
  for (size_t i = finished.count; i-- > 0;) {
    graph->blocks.items[finished.items[i]].rank = (uint32_t)graph->order.count;
    TES_PUSH(builder->arena, &graph->order, finished.items[i]);
  }
}

// The branch's own block, those on its ways, and the one where they meet, by rising rank.
typedef struct {
  const tes_emu_basic_block_t* blocks[MAX_BLOCKS];
  uint32_t count;
} ways_t;

static bool only_computes(const builder_t* builder, const tes_emu_basic_block_t* block) {
  for (uint32_t i = block->first; i < block->end; i++) {
    const tes_emu_nature_t* nature = &builder->natures[i];
    if (nature->role > TES_EMU_ROLE_BRANCH || nature->is_collective) return false;
  }
  return block->successor_count > 0;
}

static bool add_successors(const builder_t* builder, const tes_emu_basic_block_t* block,
                           ways_t* ways) {
  for (uint32_t i = 0; i < block->successor_count; i++) {
    const tes_emu_basic_block_t* next = &builder->graph.blocks.items[block->successors[i]];
    if (next->rank <= block->rank || ways->count == MAX_BLOCKS) return false;
    uint32_t at = 0;
    while (at < ways->count && ways->blocks[at]->rank < next->rank) at++;
    if (at < ways->count && ways->blocks[at] == next) continue;
    for (uint32_t k = ways->count++; k > at; k--) ways->blocks[k] = ways->blocks[k - 1];
    ways->blocks[at] = next;
  }
  return true;
}

// The ways have met once a single block is left to visit.
static bool find_ways(const builder_t* builder, const tes_emu_basic_block_t* start, ways_t* ways) {
  *ways = (ways_t){{start}, 1};
  uint32_t length = 0;
  for (uint32_t at = 0; !at || at + 1 < ways->count; at++) {
    const tes_emu_basic_block_t* block = ways->blocks[at];
    length += at ? block->end - block->first : 0;
    if (length > MAX_INSTRUCTIONS || (at && !only_computes(builder, block))) return false;
    if (!add_successors(builder, block, ways)) return false;
  }
  return true;
}

// The blocks that lead straight to number `at`.
static uint64_t find_predecessors(const builder_t* builder, const ways_t* ways, uint32_t at) {
  uint64_t set = 0;
  for (uint32_t b = 0; b < at; b++) {
    for (uint32_t i = 0; i < ways->blocks[b]->successor_count; i++) {
      bool leads = &builder->graph.blocks.items[ways->blocks[b]->successors[i]] == ways->blocks[at];
      set |= (uint64_t)leads << b;
    }
  }
  return set;
}

static void note_read(const builder_t* builder, uint32_t slot, uint32_t at,
                      tes_emu_detour_t* detour) {
  if (!slot || (builder->written_in[slot] | builder->written_by[slot]) >> at & 1) return;
  TES_PUSH(builder->arena, &detour->reads, slot);
}

static void note_instruction(const builder_t* builder, uint32_t index, uint32_t at,
                             tes_emu_detour_t* detour, tes_emu_numbers_t* written) {
  const tes_ptx_instruction_t* instruction = &builder->kernel->instructions.items[index];
  TES_PUSH(builder->arena, &detour->instructions, index);
  note_read(builder, instruction->guard, at, detour);
  for (uint32_t i = 1; i < instruction->operand_count; i++) {
    const tes_ptx_operand_t* operand = &instruction->operands[i];
    for (uint32_t k = 0; k < operand->count; k++) note_read(builder, operand->slots[k], at, detour);
  }
  const tes_ptx_operand_t* result = &instruction->operands[0];
  for (uint32_t k = 0; result->is_written && k < result->count; k++) {
    uint32_t slot = result->slots[k];
    if (!builder->is_listed[slot]) TES_PUSH(builder->arena, written, slot);
    builder->is_listed[slot] = true;
    if (!instruction->guard) builder->written_in[slot] |= (uint64_t)1 << at;
  }
}

static const tes_emu_detour_t* describe_detour(const builder_t* builder, const ways_t* ways) {
  tes_emu_detour_t* detour = TES_NEW(builder->arena, tes_emu_detour_t);
  uint32_t last = ways->count - 1;
  tes_emu_numbers_t written = {0};
  detour->join = ways->blocks[last]->first;
  note_read(builder, builder->kernel->instructions.items[ways->blocks[0]->end - 1].guard, 0,
            detour);
  for (uint32_t at = 1; at <= last; at++) {
    uint64_t before = find_predecessors(builder, ways, at);
    for (size_t i = 0; i < written.count; i++) {
      uint32_t slot = written.items[i];
      bool is_sure = !(before & ~(builder->written_in[slot] | builder->written_by[slot]));
      builder->written_by[slot] |= (uint64_t)is_sure << at;
    }
    for (uint32_t i = ways->blocks[at]->first; at < last && i < ways->blocks[at]->end; i++) {
      note_instruction(builder, i, at, detour, &written);
    }
  }
  for (size_t i = 0; i < written.count; i++) {
    uint32_t slot = written.items[i];
    tes_emu_numbers_t* list =
        builder->written_by[slot] >> last & 1 ? &detour->always_writes : &detour->may_write;
    TES_PUSH(builder->arena, list, slot);
    builder->written_in[slot] = builder->written_by[slot] = builder->is_listed[slot] = false;
  }
  return detour;
}

tes_emu_graph_t tes_emu_graph_create(tes_arena_t* arena, const tes_ptx_kernel_t* kernel,
                                     const tes_emu_nature_t* natures) {
  builder_t builder = {arena,
                       kernel,
                       natures,
                       .written_in = TES_NEW_ARRAY(arena, uint64_t, kernel->slots.count),
                       .written_by = TES_NEW_ARRAY(arena, uint64_t, kernel->slots.count),
                       .is_listed = TES_NEW_ARRAY(arena, bool, kernel->slots.count)};
  tes_emu_graph_t* graph = &builder.graph;
  find_blocks(&builder);
  link_blocks(&builder);
  order_blocks(&builder);
  graph->detours = TES_NEW_ARRAY(arena, const tes_emu_detour_t*, kernel->instructions.count + 1);
  for (size_t i = 0; i < graph->order.count; i++) {
    const tes_emu_basic_block_t* block = &graph->blocks.items[graph->order.items[i]];
    ways_t ways;
    if (block->successor_count == 2 && find_ways(&builder, block, &ways)) {
      graph->detours[block->end - 1] = describe_detour(&builder, &ways);
    }
  }
  return *graph;
}
