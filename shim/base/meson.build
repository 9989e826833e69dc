base_sources = files(
  'clock.c',
  'file_systems.c',
  'lock.c',
  'messages.c',
  'paths.c',
  'pointers.c',
  'proc.c',
  'process.c',
  'program.c',
  'real.c',
  'seccomp.c',
  'symbols.c',
  'text.c',
)
base_layer = static_library('base', base_sources, kwargs: layer)
