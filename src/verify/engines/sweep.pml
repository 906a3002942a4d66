/* The reduced engine: one fixed Promela program that searches any model, which it loads as tables.
   tables.c writes those, and sweep_tables.h reads them. docs/verification.md proves the method
   sound, and follows it through a small kernel.

   THE QUESTION

   The model is threads of actions over counters, and a list of orderings. Each ordering says that
   some point A is reached before some action B begins. A point is the end of an action, or of a
   transfer's read. Is there a schedule that breaks an ordering, or that ends with a thread stuck or
   a counter raised?

   THE METHOD

   Only a wait lowers a counter, and the waits on one counter come in a fixed order, which is itself
   among the orderings. So an action that can begin stays able to, and it does not matter which
   thread runs first. Two things follow.

   1. Every run ends in the same state, so one run decides deadlock and leftovers.
   2. Freeze A, which is to say keep it from being reached, and run all else to a standstill. That
      run holds everything that can happen before A in any schedule. So the ordering can be broken
      exactly if B begins in it. Once we have seen that run, A is covered.

   A run for each point would take quadratic time, so a sweep covers many in one. At a standstill it
   freezes some point that has not been reached, thaws the old one, and goes on: all that has
   happened so far can happen before the new point too. A point that a sweep passes without freezing
   it is put off to the next sweep. Sweeps repeat until every point is covered.

   Start reading at search(), which is at the bottom.

   COST

   A sweep takes one step for each action, check, counter and point of a part. The number of sweeps
   is about the number of points that can be open at once.

   HOW THIS USES PROMELA

   The program is deterministic: SPIN compiles and runs it, and has no choices to explore. So every
   variable is hidden, which keeps it out of SPIN's states, and restart() resets them by hand.

     if :: A -> B :: else fi            is C's   if (A) B;
     do :: A -> B :: else -> break od   is C's   while (A) B;

   An inline is a macro, with no local variables and no result. An array has a fixed size, so each
   is declared with one element, and generate_pan.sh turns it into a pointer. SPIN reads this file
   with no preprocessor, so even in a comment a quotation must close on its own line.

   Threads, counters and points count from 1. Counter 0 and point 0 stand for "none", and may be
   written like any other, which spares many tests. */

/* ---- The tables. tables.c mirrors these types, field by field. ---- */

typedef Action {
  int counter;
  int need;        /* the level of that counter which lets it begin; -1 marks a transfer */
  int amount;      /* what it adds to the counter; a wait adds less than nothing */
  int send;        /* the counter that hears of the end of the read, if this is a transfer */
  int send_amount;
  int read_point;  /* 0 unless an ordering starts there, and so is end_point */
  int end_point;
  int first_check  /* its checks run up to the first of the next action */
}

/* One ordering, listed under its later action. Those between the same two lines of the source have
   one topic, and only the first of a topic that breaks is reported. */
typedef Check { int point; int topic }

/* A thread that is neither running, held nor finished is in one list: that of the ready threads,
   or that of the sleepers on one counter. */
typedef Thread { int first_action; int end_action; int next_action; int next_in_list }

/* Below least_need, none of the sleepers can go on. */
typedef Counter { int must_drain; int level; int first_sleeper; int least_need }

/* reached_in is the last sweep that reached it, so that a new sweep need not clear the points. */
typedef Point { int reached_in; int is_covered }

/* Parts share no counter and no ordering, so each is searched by itself. The threads, counters and
   points of one run up to the first of the next. */
typedef Part { int first_thread; int first_counter; int first_point }

hidden Action actions[1];
hidden Check checks[1];
hidden Thread threads[1];
hidden Counter counters[1];
hidden Point points[1];
hidden Part parts[1];
hidden int part_count, kilostep_budget, kilosteps_after_finding;

/* ---- The state of the search. ---- */

/* What it has found. */
hidden int topic_broken[1];
hidden int covered_count, finding_count, deadlocks, leftovers;

/* Where it is. Steps are gathered into thousands, because an int has only 32 bits. */
hidden int part, sweep, steps, kilosteps;

/* The list of threads that can run, the one that is running, and the action that it is at. */
hidden int first_ready, running, at;

/* The points of this part that are left to cover. A sweep reads the list at cursor, and moves those
   that it puts off to the front, where they become the list of the next sweep. */
hidden int uncovered[1];
hidden int uncovered_count, cursor, put_off_count;

/* The frozen point, or -1, and what it holds back. For a transfer that is the last unit on its
   counter and, while its read is frozen too, on its send counter. For any other action it is the
   rest of its thread. */
hidden int frozen, held_counter, held_send, held_thread;

/* The transfers that count as not ended: the frozen one, and those that are covered along with
   it. */
hidden int open_actions[1];
hidden int open_count;

/* What would be local variables. */
hidden int each, woken, check_at, stays_open;

c_decl {
\#include "src/verify/engines/sweep_tables.h"
}

/* ---- Running threads. ---- */

inline wake(thread) {
  threads[thread].next_in_list = first_ready;
  first_ready = thread
}

/* Changes a counter, and wakes all its sleepers if any of them can go on. */
inline add(which, units) {
  counters[which].level = counters[which].level + units;
  if
  :: counters[which].first_sleeper && counters[which].level >= counters[which].least_need ->
     do
     :: counters[which].first_sleeper ->
        woken = counters[which].first_sleeper;
        counters[which].first_sleeper = threads[woken].next_in_list;
        wake(woken)
     :: else -> break
     od
  :: else
  fi
}

/* Puts the running thread among the sleepers on a counter. */
inline fall_asleep(which) {
  if
  :: !counters[which].first_sleeper || actions[at].need < counters[which].least_need ->
     counters[which].least_need = actions[at].need
  :: else
  fi;
  threads[running].next_in_list = counters[which].first_sleeper;
  counters[which].first_sleeper = running
}

/* The current action begins. Every point that must come before it has to be reached by now. */
inline check_orderings() {
  check_at = actions[at].first_check;
  do
  :: check_at < actions[at + 1].first_check ->
     if
     :: points[checks[check_at].point].reached_in != sweep &&
        !topic_broken[checks[check_at].topic] ->
        topic_broken[checks[check_at].topic] = 1;
        finding_count++;
        c_code { tes_sweep_say("broken", check_at); }
     :: else
     fi;
     check_at++;
     steps++
  :: else -> break
  od
}

inline leave_open() {
  open_actions[open_count] = at;
  open_count++
}

/* A transfer ends at once, unless it is frozen. Then it delivers all but its last unit, since a
   semaphore may rise piecemeal: it takes a unit off here, and the whole amount is added after.

   Another that starts meanwhile on the same counters would leave them just as short if it were the
   frozen one. So it is left open too, with no more units held back, and is covered for free. */
inline start_transfer() {
  if
  :: actions[at].read_point == frozen ->
     held_send = actions[at].send;
     held_counter = actions[at].counter;
     counters[held_send].level--;
     counters[held_counter].level--;
     leave_open()
  :: actions[at].end_point == frozen ->
     held_counter = actions[at].counter;
     counters[held_counter].level--;
     points[actions[at].read_point].reached_in = sweep;
     leave_open()
  :: else ->
     if
     :: actions[at].counter == held_counter && held_send && actions[at].send == held_send &&
        !points[actions[at].read_point].is_covered ->
        leave_open()
     :: actions[at].counter == held_counter && !held_send &&
        !points[actions[at].end_point].is_covered ->
        points[actions[at].read_point].reached_in = sweep;
        leave_open()
     :: else ->
        points[actions[at].read_point].reached_in = sweep;
        points[actions[at].end_point].reached_in = sweep
     fi
  fi;
  add(actions[at].send, actions[at].send_amount)
}

/* Runs one thread until it ends, falls asleep, or comes to the frozen point. An action that is
   frozen has begun, so its checks are made; it is run again once it is thawed. */
inline run_thread() {
  at = threads[running].next_action;
  do
  :: at == threads[running].end_action -> break
  :: else ->
     steps++;
     if
     :: counters[actions[at].counter].level < actions[at].need && actions[at].need > 0 ->
        fall_asleep(actions[at].counter);
        break
     :: else
     fi;
     check_orderings();
     if
     :: actions[at].need < 0 -> start_transfer()
     :: actions[at].need >= 0 && actions[at].end_point == frozen -> held_thread = running; break
     :: else -> points[actions[at].end_point].reached_in = sweep
     fi;
     add(actions[at].counter, actions[at].amount);
     at++
  od;
  threads[running].next_action = at
}

inline run_to_standstill() {
  do
  :: first_ready -> running = first_ready; first_ready = threads[running].next_in_list; run_thread()
  :: else -> break
  od
}

/* ---- Sweeps. ---- */

/* Begins a new run of the part, with every counter at zero and nothing frozen. */
inline restart() {
  sweep++;
  frozen = -1; held_thread = 0; held_counter = 0; held_send = 0; open_count = 0; first_ready = 0;
  for (each : parts[part].first_counter .. parts[part + 1].first_counter - 1) {
    counters[each].level = 0;
    counters[each].first_sleeper = 0;
    steps++
  }
  each = parts[part + 1].first_thread;
  do
  :: each > parts[part].first_thread ->
     each--;
     threads[each].next_action = threads[each].first_action;
     wake(each)
  :: else -> break
  od
}

/* After a run with nothing frozen: counts the threads that are stuck, and the counters left
   raised. */
inline check_the_end() {
  for (each : parts[part].first_thread .. parts[part + 1].first_thread - 1) {
    deadlocks = deadlocks + (threads[each].next_action != threads[each].end_action)
  }
  for (each : parts[part].first_counter .. parts[part + 1].first_counter - 1) {
    leftovers = leftovers + (counters[each].must_drain && counters[each].level != 0)
  }
}

/* Freezes the next uncovered point that this sweep has not reached, and puts off those that it has.
   If there is none, frozen is -1 and the sweep is over. */
inline freeze_next() {
  frozen = -1;
  do
  :: frozen < 0 && cursor < uncovered_count ->
     if
     :: points[uncovered[cursor]].is_covered
     :: !points[uncovered[cursor]].is_covered && points[uncovered[cursor]].reached_in == sweep ->
        uncovered[put_off_count] = uncovered[cursor];
        put_off_count++
     :: else -> frozen = uncovered[cursor]
     fi;
     cursor++;
     steps++
  :: else -> break
  od
}

inline cover(which) {
  covered_count = covered_count + !points[which].is_covered;
  points[which].is_covered = 1
}

/* At a standstill: nothing more can happen before the frozen point, or before the open
   transfers. */
inline cover_frozen() {
  cover(frozen);
  for (each : 0 .. open_count - 1) {
    if
    :: held_send -> cover(actions[open_actions[each]].read_point)
    :: else -> cover(actions[open_actions[each]].end_point)
    fi
  }
}

/* Lets go of what the old point held back, once the new one is frozen. The reads of the open
   transfers end. So do their writes, unless the new point is the end of one of those. */
inline thaw() {
  stays_open = 0;
  for (each : 0 .. open_count - 1) {
    points[actions[open_actions[each]].read_point].reached_in = sweep;
    stays_open = stays_open || actions[open_actions[each]].end_point == frozen
  }
  if
  :: held_send -> add(held_send, 1); held_send = 0
  :: else
  fi;
  if
  :: held_counter && !stays_open ->
     for (each : 0 .. open_count - 1) {
       points[actions[open_actions[each]].end_point].reached_in = sweep
     }
     open_count = 0;
     add(held_counter, 1);
     held_counter = 0
  :: else
  fi;
  if
  :: held_thread -> wake(held_thread); held_thread = 0
  :: else
  fi
}

/* Charges the steps so far to the budget. After a deadlock or a broken ordering the verdict is sure,
   so the budget shrinks to a little more, for other findings. */
inline count_steps() {
  kilosteps = kilosteps + steps / 1000;
  steps = steps % 1000;
  if
  :: (finding_count || deadlocks) && kilostep_budget - kilosteps > kilosteps_after_finding ->
     kilostep_budget = kilosteps + kilosteps_after_finding
  :: else
  fi;
  c_code { tes_sweep_progress(covered_count); }
}

/* Sweeps until all points of the part are covered, or the budget is spent. */
inline sweep_part() {
  uncovered_count = 0;
  for (each : parts[part].first_point .. parts[part + 1].first_point - 1) {
    uncovered[uncovered_count] = each;
    uncovered_count++
  }
  do
  :: uncovered_count > 0 && kilosteps < kilostep_budget ->
     restart();
     cursor = 0;
     put_off_count = 0;
     freeze_next();
     do
     :: frozen > 0 ->
        run_to_standstill();
        c_code { TES_SWEEP_TELL_STANDSTILL(); };
        cover_frozen();
        freeze_next();
        thaw()
     :: else -> break
     od;
     uncovered_count = put_off_count;
     count_steps()
  :: else -> break
  od
}

/* First one run of each part to its end, and then the sweeps. reduced.c reads what is printed here.
   It takes the search for complete only if every point is covered, and if pan counts an error just
   when something was found. */
active proctype search() {
  c_code { TES_SWEEP_LOAD(); };
  d_step {
    for (part : 0 .. part_count - 1) {
      restart();
      run_to_standstill();
      check_the_end();
      count_steps()
    }
    skip
  };
  d_step {
    for (part : 0 .. part_count - 1) { sweep_part() }
    skip
  };
  c_code {
    tes_sweep_say("deadlocks", deadlocks);
    tes_sweep_say("leftovers", leftovers);
    tes_sweep_say("kilosteps", kilosteps);
    tes_sweep_say("covered", covered_count);
  };
  assert(deadlocks == 0 && leftovers == 0 && finding_count == 0)
}
