report_sources = files(
  'dump.c',
  'finish.c',
  'incidents.c',
  'json.c',
  'model.c',
  'moments.c',
  'output.c',
  'snapshot.c',
  'sums.c',
  'system.c',
  'table.c',
  'ungoverned.c',
  'warnings.c',
)
report_layer = static_library('report', report_sources, kwargs: layer)
