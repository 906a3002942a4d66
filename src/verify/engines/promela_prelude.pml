/* A cell is a piece of a buffer that each access covers wholly or not at all. users[] counts the
   reads of it that are under way. It is -1 during a write, and one less for each add. */
hidden int cell;

inline require_written(first, last) {
  for (cell : first .. last) { assert(written[cell]) }; skip
}
/* Spelled the other way round, so that a failure tells which of the two it is. */
inline require_addend(first, last) {
  for (cell : first .. last) { assert(0 != written[cell]) }; skip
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
inline begin_add(first, last) {
  for (cell : first .. last) {
    assert(users[cell] == 0 || users[cell] < -1);
    users[cell] = (users[cell] == 0 -> -2 : users[cell] - 1)
  }; skip
}
inline end_add(first, last) {
  for (cell : first .. last) { users[cell] = (users[cell] == -2 -> 0 : users[cell] + 1) }; skip
}

/* A transfer delivers all but the last unit to its semaphores at once, which is the earliest that
   they can rise. Its read ends at any later time, and then its write. */
mtype = { reading, writing };
