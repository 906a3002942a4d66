// The inside of the follower. follower.c has the instructions and their registers, and
// follower_buffers.c the buffers and the events that change them.

#ifndef TESSERA_MACHINE_CORE_FOLLOWING_H_
#define TESSERA_MACHINE_CORE_FOLLOWING_H_

#include "src/machine/core/follower.h"
#include "src/machine/core/terms.h"

typedef enum { TES_MADE_BY_KERNEL, TES_MADE_BY_CALLER, TES_MADE_BY_HOST } tes_maker_t;

typedef struct {
  tes_stamp_t first;      // of what it held after it was last written as a whole, if anything
  tes_stamp_t* elements;  // NULL until one has changed since
  int64_t count;
  tes_maker_t maker;  // of what `first` stands for
  bool is_racy;
} tes_held_stamps_t;

// Elements on their way into a buffer.
typedef struct {
  tes_view_t target;
  tes_id_t buffer;
  tes_stamps_t stamps;
} tes_move_t;

struct tes_follower_t {
  tes_machine_t* machine;
  tes_contents_t* contents;
  tes_terms_t terms;
  TES_VEC(tes_held_stamps_t) buffers;  // as in the trace
  TES_VEC(tes_id_t) in_scope;          // those of scopes that have `elements`
  tes_map_t registers;                 // by core, an array of tes_stamps_t
  size_t next_event;
  int64_t followed;  // elements
  int64_t element_bytes;

  // Of the running instruction. The items past those in use keep their room for the next.
  TES_VEC(tes_move_t) moves;
  size_t move_count;
  TES_VEC(tes_stamps_t) operands;
  bool has_loaded;
  int loaded_lanes;  // how far its result has stamps, if it loads lane by lane
};

void tes_following_refuse(tes_follower_t* follower, const char* reason);

// Counts work that is about to be done, and tells whether the budgets allow it.
bool tes_following_spend(tes_follower_t* follower, int64_t elements);

// Gives the stamps of a view's elements, part by part. Each read of what is unwritten, or raced
// on, finds something new.
bool tes_following_read(tes_follower_t* follower, const tes_core_t* core, const tes_view_t* view,
                        tes_stamps_t* out);

// Follows the events up to `end`, which the moves belong to if there are any.
void tes_following_apply_events(tes_follower_t* follower, size_t end);

// Follows the events since the last instruction, which are the host's.
void tes_following_catch_up(tes_follower_t* follower);

#endif  // TESSERA_MACHINE_CORE_FOLLOWING_H_
