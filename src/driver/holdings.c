#include "src/driver/holdings.h"

tes_holding_t* tes_holding_retain(tes_holding_t* holding) {
  holding->holders++;
  return holding;
}

void tes_holding_release(const tes_holdings_t* holdings, tes_holding_t* holding) {
  if (--holding->holders > 0) return;
  if (holding->may_be_in_flight && !holding->is_permanent) {
    tes_machine_buffer_free(holdings->machine, holding->buffer, *holding->last_use);
  }
  if (!holding->lasts) tes_machine_buffer_release(holdings->machine, holding->buffer);
}

void tes_holdings_expect(const tes_holdings_t* holdings, tes_value_ids_t values) {
  for (size_t i = 0; i < values.count; i++) holdings->uses[values.items[i]]++;
}

void tes_holdings_bind(const tes_holdings_t* holdings, int value, tes_holding_t* holding) {
  if (holdings->uses[value] > 0) {
    holdings->held[value] = holding;
  } else {
    tes_holding_release(holdings, holding);
  }
}

void tes_holdings_use(const tes_holdings_t* holdings, const int* values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (--holdings->uses[values[i]] > 0) continue;
    tes_holding_release(holdings, holdings->held[values[i]]);
    holdings->held[values[i]] = NULL;
  }
}

// Without control flow, the front end has made the copies that a program needs.
bool tes_holdings_is_shared(const tes_holdings_t* holdings, int value) {
  const tes_holding_t* holding = holdings->held[value];
  return holding->met_control && (holding->holders > 1 || holdings->uses[value] > 1);
}
