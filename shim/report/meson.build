report_sources = files(
  'dump.c',
  'json.c',
  'model.c',
  'output.c',
  'snapshot.c',
  'sums.c',
  'system.c',
  'table.c',
  'warnings.c',
)
