run_sources = files(
  'arrivals.c',
  'counters.c',
  'live.c',
  'members.c',
  'plugin_records.c',
  'segment.c',
  'series.c',
  'settings.c',
  'slowest.c',
  'this_run.c',
  'thread.c',
  'trace.c',
  'users.c',
)
run_layer = static_library('run', run_sources, kwargs: layer)
