// What the core asks of a kind of chip. Each has a folder beside core/, which fills in one of these
// and defines the opcodes that only it has; chips.c lists them. The core names no chip.
//
// A chip keeps its own facts behind the three `chip_state` pointers: of a code, of a core and of a
// machine. They live in the same arena as what points to them.

#ifndef TESSERA_MACHINE_CORE_CHIP_RULES_H_
#define TESSERA_MACHINE_CORE_CHIP_RULES_H_

#include "src/machine/core/memory.h"
#include "src/machine/core/view.h"

typedef struct tes_team_t tes_team_t;

// The teams of one launch, in the order of its parts.
typedef struct {
  tes_team_t* const* items;
  size_t count;
} tes_teams_t;

// An entry that is marked optional may be NULL.
struct tes_chip_rules_t {
  // Reads what the kernel's function says of its cores, before any op is decoded, and sets the
  // code's `cores`.
  tes_status_t (*begin_code)(tes_decoder_t* decoder);

  // Optional: adds to the root of an argument what the function's attributes say of it.
  void (*describe_argument)(tes_decoder_t* decoder, int index, tes_root_t* root);

  // Optional: refuses what only the whole code shows, once all the parts of its launch are decoded.
  tes_status_t (*check_code)(tes_decoder_t* decoder);

  // Refuses a list of parts that the chip cannot run together.
  tes_status_t (*check_launch)(tes_machine_t* machine, const tes_launch_part_t* parts,
                               size_t count);

  // Completes a new core, which is the `number`th of its team on its device. By default it is its
  // own home and leader, and `number` is its index and its seat.
  void (*init_core)(tes_core_t* core, int number);

  // Optional: the core of the launch whose memory `core` sees as `root`. That is itself unless the
  // root is foreign or in TES_SCOPE_LAUNCH. If the holder has other code, the root is an argument,
  // or in TES_SCOPE_BARRIER.
  tes_core_t* (*find_holder)(tes_teams_t teams, tes_core_t* core, const tes_root_t* root);

  // The memory of a root that outlives kernels and is no buffer of the program (TES_SCOPE_BARRIER).
  // Optional for a chip whose ops make no such root.
  tes_memory_t* (*find_lasting_memory)(tes_core_t* core, const tes_root_t* root);

  // Runs prepared teams, by tes_cores_enter and tes_cores_run, and tells whether all cores ended.
  bool (*run_launch)(tes_machine_t* machine, tes_teams_t teams);

  // Optional: called before each instruction, on a chip where work in flight may own registers.
  // There every use of a value counts, so none is left out of a plan or shares a register.
  tes_progress_t (*watch)(tes_core_t* core, const tes_instr_t* in);

  // Optional: how many indices past the end of dimension `dim` a slice may take without harm, if
  // its size is the operand `size`.
  int32_t (*padding_for)(const tes_core_t* core, const tes_view_t* view, int dim,
                         const tes_operand_t* size);

  // What a blocked core waits for: "waits for 4096 bytes on recv[1], which has 0".
  const char* (*describe_wait)(tes_core_t* core);

  // Optional: called once, after the last launch.
  void (*finish)(tes_machine_t* machine);
};

#endif  // TESSERA_MACHINE_CORE_CHIP_RULES_H_
