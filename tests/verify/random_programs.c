#include "tests/verify/random_programs.h"

#include <string.h>

enum { MAX_LANES = 4, MAX_DEBTS = 32, ROWS = 4, COLUMNS = 4 };

int random_below(uint64_t* state, int limit) {
  *state += UINT64_C(0x9e3779b97f4a7c15);
  uint64_t bits = (*state ^ (*state >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
  return (int)((bits ^ (bits >> 31)) % (uint64_t)limit);
}

// A wait that is owed for something already sent.
typedef struct {
  int lane;
  tes_id_t semaphore;
  int64_t amount;
} debt_t;

typedef struct {
  sketch_t* sketch;
  uint64_t state;
  bool is_unruly;
  int lanes;
  int line;
  tes_id_t buffers[MAX_LANES][2];
  tes_id_t dma_semaphores[MAX_LANES][2];
  tes_id_t semaphores[MAX_LANES];
  tes_id_t barriers[MAX_LANES];
  tes_id_t lasting_semaphores[MAX_LANES];
  debt_t debts[MAX_DEBTS];
  int debt_count;
} generator_t;

static int below(generator_t* generator, int limit) {
  return random_below(&generator->state, limit);
}
static bool one_in(generator_t* generator, int odds) { return below(generator, odds) == 0; }

static void add(generator_t* generator, int lane, tes_event_t event) {
  sketch_add(generator->sketch, ++generator->line, lane, event);
}

static sketch_slice_t random_slice(generator_t* generator, int size) {
  int first = below(generator, size);
  int stride = 1 + below(generator, 3);
  return (sketch_slice_t){first, 1 + below(generator, (size - 1 - first) / stride + 1), stride};
}

static tes_id_t random_region(generator_t* generator, int lane, int which) {
  tes_id_t buffer = generator->buffers[lane][which];
  if (one_in(generator, 2)) return sketch_rows(generator->sketch, buffer, below(generator, 2), 1);
  sketch_slice_t rows = random_slice(generator, ROWS);
  return sketch_block(generator->sketch, buffer, rows, random_slice(generator, COLUMNS));
}

static void owe(generator_t* generator, int lane, tes_id_t semaphore, int64_t amount) {
  if (generator->is_unruly && one_in(generator, 3)) lane = below(generator, generator->lanes);
  generator->debts[generator->debt_count++] = (debt_t){lane, semaphore, amount};
}

static void pay(generator_t* generator, int index) {
  debt_t debt = generator->debts[index];
  generator->debts[index] = generator->debts[--generator->debt_count];
  add(generator, debt.lane,
      (tes_event_t){TES_EVENT_WAIT, .semaphore = debt.semaphore, .amount = debt.amount});
}

static void add_signal(generator_t* generator, int from, int to, tes_id_t semaphore) {
  int amount = 1 + below(generator, 2);
  if (generator->is_unruly && one_in(generator, 3)) {
    add(generator, from, (tes_event_t){TES_EVENT_SIGNAL, .semaphore = semaphore, .amount = 1});
    add(generator, below(generator, generator->lanes),
        (tes_event_t){TES_EVENT_SIGNAL, .semaphore = semaphore, .amount = -1});
  }
  add(generator, from, (tes_event_t){TES_EVENT_SIGNAL, .semaphore = semaphore, .amount = amount});
  owe(generator, to, semaphore, amount);
}

static void add_dma(generator_t* generator, int from, int to) {
  if (from != to && !one_in(generator, 3)) {
    add_signal(generator, to, from, generator->barriers[from]);
    pay(generator, generator->debt_count - 1);
  }
  int source = below(generator, 2);
  tes_event_t dma = {TES_EVENT_DMA, .amount = 1 + below(generator, 3)};
  dma.source = random_region(generator, from, source);
  dma.target = random_region(generator, to,
                             from == to && !one_in(generator, 8) ? !source : below(generator, 2));
  bool is_counted = one_in(generator, 6);
  dma.semaphore =
      is_counted ? generator->semaphores[to] : generator->dma_semaphores[to][below(generator, 2)];
  const tes_placed_region_t* regions = generator->sketch->trace->regions.items;
  bool is_remote = from != to || (regions[dma.source].buffer != regions[dma.target].buffer &&
                                  one_in(generator, 3));
  if (is_remote) dma.send_semaphore = generator->dma_semaphores[from][below(generator, 2)];
  add(generator, from, dma);
  if (is_remote) owe(generator, from, dma.send_semaphore, dma.amount);
  owe(generator, to, dma.semaphore, is_counted ? 1 : dma.amount);
}

static void add_action(generator_t* generator) {
  int lane = below(generator, generator->lanes);
  int other = below(generator, generator->lanes);
  int choice = below(generator, 8);
  const tes_lane_t* lanes = generator->sketch->trace->lanes.items;
  int owner = lanes[lane].device == lanes[other].device ? other : lane;
  tes_id_t region = random_region(generator, owner, below(generator, 2));
  if (choice < 2) {
    add(generator, lane, (tes_event_t){TES_EVENT_LOAD, .source = region});
  } else if (choice < 4) {
    add(generator, lane, (tes_event_t){TES_EVENT_STORE, .target = region});
  } else if (choice < 5) {
    bool lasts = one_in(generator, 2);
    add_signal(generator, lane, other,
               (lasts ? generator->lasting_semaphores : generator->semaphores)[other]);
  } else {
    add_dma(generator, lane, other);
  }
  while (generator->debt_count && !one_in(generator, 3)) {
    pay(generator, below(generator, generator->debt_count));
  }
}

// Ends the scope of a lane's second buffer, if it has one, and gives the lane a new one.
static void renew_scope(generator_t* generator, int lane) {
  tes_trace_t* trace = generator->sketch->trace;
  tes_id_t previous = trace->buffers.items[generator->buffers[lane][1]].scope;
  if (previous) add(generator, lane, (tes_event_t){TES_EVENT_SCOPE_END, .scope = previous});
  tes_id_t buffer = sketch_buffer(generator->sketch, lane, "scoped", ROWS, COLUMNS, true);
  tes_scope_t scope = {.lane = (tes_id_t)lane};
  *(one_in(generator, 2) ? &scope.follows : &scope.overlays) = previous;
  trace->buffers.items[buffer].scope = tes_trace_scope(trace, scope);
  generator->buffers[lane][1] = buffer;
}

static void add_launch(generator_t* generator, int actions) {
  sketch_t* sketch = generator->sketch;
  sketch_enter(sketch, !one_in(generator, 3));
  for (int lane = 0; lane < generator->lanes; lane++) {
    generator->dma_semaphores[lane][0] = sketch_semaphore(sketch, lane, "a", TES_SEMAPHORE_DMA);
    generator->dma_semaphores[lane][1] = sketch_semaphore(sketch, lane, "b", TES_SEMAPHORE_DMA);
    generator->semaphores[lane] = sketch_semaphore(sketch, lane, "s", TES_SEMAPHORE_REGULAR);
    generator->buffers[lane][1] =
        sketch_buffer(sketch, lane, "scratch", ROWS, COLUMNS, !one_in(generator, 6));
  }
  bool has_scopes = one_in(generator, 5);
  if (has_scopes) {
    generator->buffers[0][1] = 0;
    renew_scope(generator, 0);
  }
  for (int i = 0; i < actions; i++) {
    add_action(generator);
    if (has_scopes && one_in(generator, 3)) renew_scope(generator, 0);
  }
  while (generator->debt_count) pay(generator, below(generator, generator->debt_count));
  if (has_scopes) renew_scope(generator, 0);
  sketch_exit(sketch);
}

static bool is_movable(const tes_event_t* event) {
  return event->kind != TES_EVENT_ENTER && event->kind != TES_EVENT_EXIT &&
         event->kind != TES_EVENT_SCOPE_END;
}

// Deletes an event, changes its amount, or swaps it with the next in its lane.
static void slip(generator_t* generator) {
  tes_trace_t* trace = generator->sketch->trace;
  size_t at = (size_t)below(generator, (int)trace->events.count);
  tes_event_t* event = &trace->events.items[at];
  if (!is_movable(event)) return;
  int choice = below(generator, 3);
  if (choice == 0) {
    memmove(event, event + 1, sizeof *event * (--trace->events.count - at));
  } else if (choice == 1 && event->kind == TES_EVENT_PHASE_WAIT) {
    event->amount ^= 1;
  } else if (choice == 1) {
    event->amount++;
  } else {
    tes_event_t* next = event + 1;
    while (next->lane != event->lane) next++;
    if (!is_movable(next)) return;
    tes_event_t moved = *event;
    *event = *next;
    *next = moved;
  }
}

sketch_t* random_tpu_program(uint64_t seed, bool is_unruly) {
  static const int meshes[][2] = {{1, 1}, {2, 1}, {2, 1}, {2, 1}, {3, 1}, {1, 2}, {2, 2}};
  generator_t generator = {.state = seed, .is_unruly = is_unruly};
  const int* mesh = meshes[below(&generator, TES_COUNT(meshes))];
  sketch_t* sketch = generator.sketch = sketch_create(mesh[0], mesh[1]);
  generator.lanes = mesh[0] * mesh[1];
  sketch->options.dma_order = one_in(&generator, 3) ? TES_DMA_ORDER_ROUTE : TES_DMA_ORDER_ANY;
  for (int lane = 0; lane < generator.lanes; lane++) {
    generator.buffers[lane][0] = sketch_buffer(sketch, lane, "array", ROWS, COLUMNS, true);
    generator.barriers[lane] = sketch_semaphore(sketch, lane, "barrier", TES_SEMAPHORE_BARRIER);
    tes_id_t lasting = sketch_semaphore(sketch, lane, "lasting", TES_SEMAPHORE_REGULAR);
    sketch->trace->semaphores.items[lasting].first_launch = 1;
    generator.lasting_semaphores[lane] = lasting;
  }
  int launches = one_in(&generator, 4) ? 2 : 1;
  for (int i = 0; i < launches; i++) add_launch(&generator, (3 + below(&generator, 7)) / launches);
  if (one_in(&generator, 3)) slip(&generator);
  return sketch;
}

sketch_t* random_adding_program(uint64_t seed) {
  sketch_t* sketch = random_tpu_program(seed, false);
  uint64_t state = ~seed;
  for (size_t i = 0; i < sketch->trace->events.count; i++) {
    tes_event_t* event = &sketch->trace->events.items[i];
    if (event->kind == TES_EVENT_LOAD && random_below(&state, 2)) {
      *event = (tes_event_t){TES_EVENT_STORE, .lane = event->lane, .site = event->site,
                             .target = event->source};
    }
    if (!event->target || !random_below(&state, 5)) continue;
    event->adds = true;
    if (event->kind == TES_EVENT_STORE) event->fetch = (uint8_t)random_below(&state, 3);
  }
  return sketch;
}

typedef struct {
  int slots;
  int credits;  // that one signal gives
  bool shares_semaphores;
  bool waits_in_halves;
  tes_id_t rooms[MAX_LANES];
} ring_t;

static void wait_for_block(generator_t* generator, const ring_t* ring, int lane, tes_id_t landed) {
  for (int parts = 1 + ring->waits_in_halves, i = 0; i < parts; i++) {
    add(generator, lane, (tes_event_t){TES_EVENT_WAIT, .semaphore = landed, .amount = 2 / parts});
  }
}

static void pass_block_on(generator_t* generator, const ring_t* ring, int lane, int hop, int hops) {
  sketch_t* sketch = generator->sketch;
  int right = (lane + 1) % generator->lanes;
  int left = (lane + generator->lanes - 1) % generator->lanes;
  int slot = hop % ring->slots;
  int which = ring->shares_semaphores ? 0 : slot;
  tes_id_t source = sketch_rows(sketch, generator->buffers[lane][0], 0, 1);
  tes_id_t sent = generator->semaphores[lane];
  if (hop >= ring->slots) {
    add(generator, lane,
        (tes_event_t){TES_EVENT_WAIT, .semaphore = ring->rooms[lane], .amount = ring->credits});
  }
  add(generator, lane,
      (tes_event_t){TES_EVENT_DMA, .source = source, .send_semaphore = sent, .amount = 2,
                    .target = sketch_rows(sketch, generator->buffers[right][1], slot, 1),
                    .semaphore = generator->dma_semaphores[right][which]});
  add(generator, lane, (tes_event_t){TES_EVENT_WAIT, .semaphore = sent, .amount = 2});
  wait_for_block(generator, ring, lane, generator->dma_semaphores[lane][which]);
  tes_id_t landed = sketch_rows(sketch, generator->buffers[lane][1], slot, 1);
  add(generator, lane, (tes_event_t){TES_EVENT_LOAD, .source = landed});
  add(generator, lane, (tes_event_t){TES_EVENT_STORE, .target = source});
  if (hop + ring->slots >= hops) return;
  add(generator, lane,
      (tes_event_t){TES_EVENT_SIGNAL, .semaphore = ring->rooms[left], .amount = ring->credits});
}

sketch_t* random_ring_program(uint64_t seed, bool is_large) {
  generator_t generator = {.state = seed};
  generator.lanes = is_large ? 2 + below(&generator, MAX_LANES - 1) : 2;
  sketch_t* sketch = generator.sketch = sketch_create(generator.lanes, 1);
  sketch->options.dma_order = one_in(&generator, 4) ? TES_DMA_ORDER_ROUTE : TES_DMA_ORDER_ANY;
  ring_t ring = {.slots = 1 + below(&generator, 2)};
  ring.credits = 1 + below(&generator, 2);
  ring.shares_semaphores = one_in(&generator, 3);
  ring.waits_in_halves = one_in(&generator, 4);
  sketch_enter(sketch, true);
  for (int lane = 0; lane < generator.lanes; lane++) {
    generator.buffers[lane][0] = sketch_buffer(sketch, lane, "total", 1, 2, true);
    generator.buffers[lane][1] = sketch_buffer(sketch, lane, "slots", 2, 2, true);
    generator.dma_semaphores[lane][0] = sketch_semaphore(sketch, lane, "even", TES_SEMAPHORE_DMA);
    generator.dma_semaphores[lane][1] = sketch_semaphore(sketch, lane, "odd", TES_SEMAPHORE_DMA);
    generator.semaphores[lane] = sketch_semaphore(sketch, lane, "sent", TES_SEMAPHORE_DMA);
    ring.rooms[lane] = sketch_semaphore(sketch, lane, "room", TES_SEMAPHORE_REGULAR);
  }
  for (int hop = 0, hops = 2 + below(&generator, is_large ? 6 : 3); hop < hops; hop++) {
    for (int lane = 0; lane < generator.lanes; lane++) {
      pass_block_on(&generator, &ring, lane, hop, hops);
    }
  }
  sketch_exit(sketch);
  for (int slips = below(&generator, 3); slips > 0; slips--) slip(&generator);
  return sketch;
}

typedef struct {
  int stages;
  int loads;  // for each stage
  tes_id_t input;
  tes_id_t tiles;
  tes_id_t full[2];
  tes_id_t empty[2];
} pipeline_t;

static void produce(generator_t* generator, const pipeline_t* pipeline, int step) {
  sketch_t* sketch = generator->sketch;
  int stage = step % pipeline->stages;
  add(generator, 0,
      (tes_event_t){TES_EVENT_PHASE_WAIT, .semaphore = pipeline->empty[stage],
                    .amount = (step / pipeline->stages + 1) % 2});
  add(generator, 0,
      (tes_event_t){TES_EVENT_ARRIVE, .semaphore = pipeline->full[stage],
                    .amount = INT64_C(2) * pipeline->loads});
  for (int load = 0; load < pipeline->loads; load++) {
    add(generator, 0,
        (tes_event_t){TES_EVENT_DMA, .source = sketch_rows(sketch, pipeline->input, 0, 1),
                      .target = sketch_rows(sketch, pipeline->tiles, 2 * stage + load, 1),
                      .semaphore = pipeline->full[stage], .amount = 2});
  }
}

// With `lag`, a stage is freed only in the next step, while that step's wgmma flies.
static void consume(generator_t* generator, const pipeline_t* pipeline, int lane, int step,
                    int lag) {
  int stage = step % pipeline->stages;
  tes_id_t tile =
      sketch_rows(generator->sketch, pipeline->tiles, INT64_C(2) * stage, pipeline->loads);
  add(generator, lane,
      (tes_event_t){TES_EVENT_PHASE_WAIT, .semaphore = pipeline->full[stage],
                    .amount = step / pipeline->stages % 2});
  add(generator, lane, (tes_event_t){TES_EVENT_ASYNC_READ, .source = tile});
  add(generator, lane, (tes_event_t){.kind = TES_EVENT_COMMIT});
  add(generator, lane, (tes_event_t){TES_EVENT_GROUP_WAIT, .amount = lag});
  if (step < lag) return;
  tes_id_t freed = pipeline->empty[(step - lag) % pipeline->stages];
  add(generator, lane, (tes_event_t){TES_EVENT_ARRIVE, .semaphore = freed});
}

static void store_result(generator_t* generator, tes_id_t staging, tes_id_t output, int lane,
                         int times) {
  tes_id_t own = sketch_rows(generator->sketch, staging, lane, 1);
  add(generator, lane, (tes_event_t){.kind = TES_EVENT_GROUP_WAIT});
  for (int i = 0; i < times; i++) {
    tes_id_t target =
        sketch_rows(generator->sketch, output, one_in(generator, 8) ? 0 : 2 * lane + i, 1);
    add(generator, lane, (tes_event_t){TES_EVENT_STORE, .target = own});
    add(generator, lane,
        (tes_event_t){TES_EVENT_ASYNC_COPY, .queue = TES_QUEUE_BULK, .source = own,
                      .target = target});
    add(generator, lane, (tes_event_t){.kind = TES_EVENT_COMMIT, .queue = TES_QUEUE_BULK});
    add(generator, lane,
        (tes_event_t){TES_EVENT_GROUP_WAIT, .queue = TES_QUEUE_BULK,
                      .reads_only = !one_in(generator, 3)});
  }
}

sketch_t* random_hopper_program(uint64_t seed) {
  generator_t generator = {.state = seed};
  int lanes = 2 + below(&generator, 2);
  sketch_t* sketch = generator.sketch = sketch_create(1, lanes);
  pipeline_t pipeline = {.stages = 1 + below(&generator, 2)};
  pipeline.loads = 1 + below(&generator, 2);
  pipeline.input = sketch_buffer(sketch, 0, "input", 1, 2, true);
  tes_id_t output = sketch_buffer(sketch, 0, "output", 8, 2, false);
  tes_id_t block = tes_trace_scope(sketch->trace, (tes_scope_t){.lane_count = lanes});
  for (int lane = 0; lane < lanes; lane++) {
    sketch->scopes[lane] = block;
    add(&generator, lane, (tes_event_t){TES_EVENT_ENTER, .scope = block});
  }
  pipeline.tiles = sketch_buffer(sketch, 0, "tiles", 4, 2, false);
  tes_id_t staging = sketch_buffer(sketch, 0, "staging", 4, 2, false);
  for (int stage = 0; stage < pipeline.stages; stage++) {
    pipeline.full[stage] = sketch_mbarrier(sketch, "full", 1);
    pipeline.empty[stage] = sketch_mbarrier(sketch, "empty", lanes - 1);
  }
  int lag = below(&generator, pipeline.stages);
  for (int step = 0, steps = 2 + below(&generator, 3); step < steps; step++) {
    produce(&generator, &pipeline, step);
    for (int lane = 1; lane < lanes; lane++) consume(&generator, &pipeline, lane, step, lag);
  }
  for (int lane = 1; lane < lanes; lane++) {
    store_result(&generator, staging, output, lane, below(&generator, 3));
  }
  sketch_exit(sketch);
  for (int slips = below(&generator, 3); slips > 0; slips--) slip(&generator);
  return sketch;
}
