/* A cell is a piece of a buffer that each access covers wholly or not at all. users[] counts the
   reads of it that are under way, or is -1 during a write. */
hidden int cell;

inline require_written(first, last) {
  for (cell : first .. last) { assert(written[cell]) }; skip
}
inline set_written(first, last, value) {
  for (cell : first .. last) { written[cell] = value }; skip
}
inline begin_read(first, last) {
  for (cell : first .. last) { assert(users[cell] >= 0); users[cell]++ }; skip
}
inline end_read(first, last) {
  for (cell : first .. last) { users[cell]-- }; skip
}
inline begin_write(first, last) {
  for (cell : first .. last) { assert(users[cell] == 0); users[cell] = -1 }; skip
}
inline end_write(first, last) {
  for (cell : first .. last) { users[cell] = 0 }; skip
}

/* A transfer delivers all but the last unit to its semaphores at once, which is the earliest that
   they can rise. Its read ends at any later time, and then its write. */
mtype = { reading, writing };
