#include "src/driver/bindings.h"

tes_holding_t* tes_holding_retain(tes_holding_t* holding) {
  holding->holders++;
  return holding;
}

void tes_holding_release(const tes_bindings_t* bindings, tes_holding_t* holding) {
  if (--holding->holders > 0) return;
  if (holding->may_be_in_flight && !holding->is_permanent) {
    tes_machine_buffer_free(bindings->machine, holding->buffer, *holding->last_use);
  }
  if (!holding->lasts) tes_machine_buffer_release(bindings->machine, holding->buffer);
}

void tes_bindings_expect(const tes_bindings_t* bindings, tes_value_ids_t values) {
  for (size_t i = 0; i < values.count; i++) bindings->uses[values.items[i]]++;
}

void tes_bindings_bind(const tes_bindings_t* bindings, int value, tes_holding_t* holding) {
  if (bindings->uses[value] > 0) {
    bindings->held[value] = holding;
  } else {
    tes_holding_release(bindings, holding);
  }
}

void tes_bindings_use(const tes_bindings_t* bindings, const int* values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (--bindings->uses[values[i]] > 0) continue;
    tes_holding_release(bindings, bindings->held[values[i]]);
    bindings->held[values[i]] = NULL;
  }
}

// Without control flow, the front end has made the copies that a program needs.
bool tes_bindings_is_shared(const tes_bindings_t* bindings, int value) {
  const tes_holding_t* holding = bindings->held[value];
  return holding->met_control && (holding->holders > 1 || bindings->uses[value] > 1);
}
