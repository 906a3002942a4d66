// Which buffer each value of a running program is in.
//
// A step in a block makes new buffers each time that it runs, and branches and loops hand buffers
// on without copying. So a buffer is held by count, and a value lets go of it after its last use.

#ifndef TESSERA_DRIVER_HOLDINGS_H_
#define TESSERA_DRIVER_HOLDINGS_H_

#include "src/ir/program.h"
#include "src/machine/machine.h"

typedef struct {
  tes_machine_buffer_t* buffer;
  int holders;
  bool lasts;        // it serves the next run of the program too, so it is never released
  bool met_control;  // a branch or a loop has had it, so values may share it unbeknown to the
                     // program
  int guessed_of;    // as a condition: among how many blocks it was guessed to pick, or 0
  int guess;
  bool is_permanent;      // an input, an output or a constant: XLA never frees it
  bool may_be_in_flight;  // an imported kernel may have left a DMA on it
  const tes_loc_t* last_use;
} tes_holding_t;

typedef struct {
  tes_machine_t* machine;
  tes_holding_t** held;  // by value; NULL unless it is still to be used
  int* uses;             // by value: how many are to come in the blocks that are running
} tes_holdings_t;

tes_holding_t* tes_holding_retain(tes_holding_t* holding);
void tes_holding_release(const tes_holdings_t* holdings, tes_holding_t* holding);

// Counts one more use of each value, before it is bound.
void tes_holdings_expect(const tes_holdings_t* holdings, tes_value_ids_t values);

// Takes over the caller's hold.
void tes_holdings_bind(const tes_holdings_t* holdings, int value, tes_holding_t* holding);

// One use of each of these values is over.
void tes_holdings_use(const tes_holdings_t* holdings, const int* values, size_t count);

// Whether overwriting the value, in its current use, would change what something else still reads.
bool tes_holdings_is_shared(const tes_holdings_t* holdings, int value);

#endif  // TESSERA_DRIVER_HOLDINGS_H_
