#include "src/driver/execution/lifetimes.h"

tes_held_buffer_t* tes_held_buffer_retain(tes_held_buffer_t* held) {
  held->holders++;
  return held;
}

void tes_held_buffer_release(const tes_lifetimes_t* lifetimes, tes_held_buffer_t* held) {
  if (--held->holders > 0) return;
  if (held->may_be_in_flight && !held->is_permanent) {
    tes_machine_buffer_free(lifetimes->machine, held->buffer, *held->last_use);
  }
  if (!held->lasts) tes_machine_buffer_release(lifetimes->machine, held->buffer);
}

void tes_lifetimes_expect(const tes_lifetimes_t* lifetimes, tes_value_ids_t values) {
  for (size_t i = 0; i < values.count; i++) lifetimes->uses[values.items[i]]++;
}

void tes_lifetimes_bind(const tes_lifetimes_t* lifetimes, int value, tes_held_buffer_t* held) {
  if (lifetimes->uses[value] > 0) {
    lifetimes->held[value] = held;
  } else {
    tes_held_buffer_release(lifetimes, held);
  }
}

void tes_lifetimes_use(const tes_lifetimes_t* lifetimes, const int* values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (--lifetimes->uses[values[i]] > 0) continue;
    tes_held_buffer_release(lifetimes, lifetimes->held[values[i]]);
    lifetimes->held[values[i]] = NULL;
  }
}

// Without control flow, the front end has made the copies that a program needs.
bool tes_lifetimes_is_shared(const tes_lifetimes_t* lifetimes, int value) {
  const tes_held_buffer_t* held = lifetimes->held[value];
  return held->met_control && (held->holders > 1 || lifetimes->uses[value] > 1);
}
