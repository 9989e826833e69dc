executable('planted', 'planted.c', 'planted_calls.c')
executable('planted_ring', 'planted.c', 'planted_ring.c', dependencies: dependency('liburing'))
if get_option('b_sanitize') == 'none'
  executable('planted_static', 'planted.c', 'planted_calls.c', link_args: '-static')
endif
