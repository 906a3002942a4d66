/* The reduced engine: a fixed interpreter of the tables that sweep_tables.h loads.

   Counters only rise, but for waits that have no rival, so an enabled step stays enabled. One run
   then decides deadlock and leftovers. An ordering "a ends before b begins" can be broken exactly
   when b begins in the longest run in which a never ends. A sweep visits many such runs in one:
   at each standstill it thaws the frozen point, and freezes another that has not been reached yet.
   Sweeps repeat until every point is covered. docs/verification.md has the argument.

   Every variable is hidden and is reset by hand, so nothing relies on SPIN to backtrack. The build
   turns each array of one element into a pointer. Threads, counters and points count from 1. */

typedef Action {
  int counter;
  int needs;        /* the level that lets it begin; -1 for a transfer */
  int amount;
  int send;
  int send_amount;
  int read_point;
  int end_point;
  int first_check
}
typedef Check { int point; int topic }
typedef Thread { int first_action; int end_action; int next_action; int link }
typedef Counter { int must_drain; int level; int sleeper; int wanted }
typedef Point { int reached_in; int is_covered }
/* Parts share no counter and no ordering, so each is searched by itself. */
typedef Part { int first_thread; int first_counter; int first_point }

hidden Action actions[1];
hidden Check checks[1];
hidden Thread threads[1];
hidden Counter counters[1];
hidden Point points[1];
hidden Part parts[1];
hidden int topic_broken[1];
hidden int uncovered[1];
hidden int open_actions[1];

hidden int part_count, kilostep_budget, kilosteps_after_finding;
hidden int part, sweep, steps, kilosteps, covered_count, finding_count, deadlocks, leftovers;
hidden int ready, running, at, each, woken, check_at;
hidden int uncovered_count, cursor, kept;
/* The frozen point, and what it holds back: a thread, or the last unit of one or two counters. */
hidden int frozen, held_thread, held, held_send, open_count, stays_open;

c_decl {
\#include "src/verify/engines/sweep_tables.h"
}

inline wake(thread) {
  threads[thread].link = ready;
  ready = thread
}

inline add(which, units) {
  counters[which].level = counters[which].level + units;
  if
  :: counters[which].sleeper && counters[which].level >= counters[which].wanted ->
     do
     :: counters[which].sleeper ->
        woken = counters[which].sleeper;
        counters[which].sleeper = threads[woken].link;
        wake(woken)
     :: else -> break
     od
  :: else
  fi
}

inline fall_asleep(which) {
  if
  :: !counters[which].sleeper || actions[at].needs < counters[which].wanted ->
     counters[which].wanted = actions[at].needs
  :: else
  fi;
  threads[running].link = counters[which].sleeper;
  counters[which].sleeper = running
}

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

/* A frozen transfer has delivered all but its last unit. Another that starts meanwhile on the same
   counters would leave them just as short if it were frozen instead, so it stays open for free. */
inline start_transfer() {
  if
  :: actions[at].read_point == frozen ->
     held_send = actions[at].send;
     held = actions[at].counter;
     counters[held_send].level--;
     counters[held].level--;
     leave_open()
  :: actions[at].end_point == frozen ->
     held = actions[at].counter;
     counters[held].level--;
     points[actions[at].read_point].reached_in = sweep;
     leave_open()
  :: else ->
     if
     :: actions[at].counter == held && held_send && actions[at].send == held_send &&
        !points[actions[at].read_point].is_covered ->
        leave_open()
     :: actions[at].counter == held && !held_send && !points[actions[at].end_point].is_covered ->
        points[actions[at].read_point].reached_in = sweep;
        leave_open()
     :: else ->
        points[actions[at].read_point].reached_in = sweep;
        points[actions[at].end_point].reached_in = sweep
     fi
  fi;
  add(actions[at].send, actions[at].send_amount)
}

inline run_thread() {
  at = threads[running].next_action;
  do
  :: at == threads[running].end_action -> break
  :: else ->
     steps++;
     if
     :: counters[actions[at].counter].level < actions[at].needs && actions[at].needs > 0 ->
        fall_asleep(actions[at].counter);
        break
     :: else
     fi;
     check_orderings();
     if
     :: actions[at].needs < 0 -> start_transfer()
     :: actions[at].needs >= 0 && actions[at].end_point == frozen -> held_thread = running; break
     :: else -> points[actions[at].end_point].reached_in = sweep
     fi;
     add(actions[at].counter, actions[at].amount);
     at++
  od;
  threads[running].next_action = at
}

inline run_to_standstill() {
  do
  :: ready -> running = ready; ready = threads[running].link; run_thread()
  :: else -> break
  od
}

inline restart() {
  sweep++;
  frozen = -1; held_thread = 0; held = 0; held_send = 0; open_count = 0; ready = 0;
  for (each : parts[part].first_counter .. parts[part + 1].first_counter - 1) {
    counters[each].level = 0;
    counters[each].sleeper = 0;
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

inline check_the_end() {
  for (each : parts[part].first_thread .. parts[part + 1].first_thread - 1) {
    deadlocks = deadlocks + (threads[each].next_action != threads[each].end_action)
  }
  for (each : parts[part].first_counter .. parts[part + 1].first_counter - 1) {
    leftovers = leftovers + (counters[each].must_drain && counters[each].level != 0)
  }
}

/* Points that this sweep has gone past stay on the list for a later one. */
inline freeze_next() {
  frozen = -1;
  do
  :: frozen < 0 && cursor < uncovered_count ->
     if
     :: points[uncovered[cursor]].is_covered
     :: !points[uncovered[cursor]].is_covered && points[uncovered[cursor]].reached_in == sweep ->
        uncovered[kept] = uncovered[cursor];
        kept++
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

inline cover_frozen() {
  cover(frozen);
  for (each : 0 .. open_count - 1) {
    if
    :: held_send -> cover(actions[open_actions[each]].read_point)
    :: else -> cover(actions[open_actions[each]].end_point)
    fi
  }
}

/* Reads end first. The writes stay open if one of them is the newly frozen point. */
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
  :: held && !stays_open ->
     for (each : 0 .. open_count - 1) { points[actions[open_actions[each]].end_point].reached_in = sweep }
     open_count = 0;
     add(held, 1);
     held = 0
  :: else
  fi;
  if
  :: held_thread -> wake(held_thread); held_thread = 0
  :: else
  fi
}

/* Once the verdict is sure, the search goes on only a little, for other findings. */
inline account() {
  kilosteps = kilosteps + steps / 1000;
  steps = steps % 1000;
  if
  :: finding_count && kilostep_budget - kilosteps > kilosteps_after_finding ->
     kilostep_budget = kilosteps + kilosteps_after_finding
  :: else
  fi;
  c_code { tes_sweep_progress(covered_count); }
}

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
     kept = 0;
     freeze_next();
     do
     :: frozen > 0 -> run_to_standstill(); cover_frozen(); freeze_next(); thaw()
     :: else -> break
     od;
     uncovered_count = kept;
     account()
  :: else -> break
  od
}

active proctype search() {
  c_code { TES_SWEEP_LOAD(); };
  d_step {
    for (part : 0 .. part_count - 1) { restart(); run_to_standstill(); check_the_end(); account() }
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
