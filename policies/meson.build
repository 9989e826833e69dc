policy_sources = files(
  'registry.c',
  'pass.c',
  'noop.c',
  'sync_file_range.c',
  'fadvise.c',
  'fdatasync.c',
)
