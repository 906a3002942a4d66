# BuildGrid on loopback: storage, an action cache and an execution queue.
server:
  - !channel
    address: "127.0.0.1:$port"
    insecure-mode: true
connections:
  - !sql-connection &sql
    connection-string: ""  # SQLite, in a temporary file
    connection-timeout: 30
storages:
  - !disk-storage &storage
    path: $folder/storage
caches:
  - !lru-action-cache &cache
    storage: *storage
    max-cached-refs: 4096
schedulers:
  - !sql-scheduler &scheduler
    sql: *sql
    storage: *storage
    action-cache: *cache
    poll-interval: 0.05
    assigners:
      - !priority-age-assigner
        count: 1
        interval: 0.05
instances:
  - name: ""
    services:
      - !action-cache
        cache: *cache
      - !execution
        scheduler: *scheduler
      - !cas
        storage: *storage
      - !bytestream
        storage: *storage
        # Its own client fails when an upload is cut off because the blob is already there.
        disable-overwrite-early-return: true
# It refuses calls beyond this many. Bazel makes up to 100 on each connection; the test allows one.
thread-pool-size: 400
