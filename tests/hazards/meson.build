scenario = static_library('scenario', 'scenario.c', pic: true)

foreach name : [
  'act',
  'children',
  'descriptors',
  'edges',
  'limits',
  'open_routes',
  'pointers',
  'process_routes',
  'shuffle',
  'side_routes',
  'streams',
  'sync_routes',
  'threads',
]
  executable(name, name + '.c', link_with: scenario, dependencies: libc_deps)
endforeach
shared_module('early', 'early.c', link_with: scenario)
shared_module('own_slot', 'own_slot.c')
shared_module('plugin', 'plugin.c', dependencies: libc_deps, build_rpath: '$ORIGIN')
shared_module('neighbour', 'plugin.c', dependencies: libc_deps)

hazard_cc = meson.get_compiler('c')
foreach name : ['bypass', 'submissions']
  executable(
    name,
    name + '.c',
    link_with: scenario,
    dependencies: [dependency('liburing'), hazard_cc.find_library('aio'), libc_deps],
  )
endforeach
executable('probe', 'probe.c', dependencies: libc_deps)
foreach name, flags : {'linked_ring': [], 'stripped_ring': ['-s']}
  executable(
    name,
    'linked_ring.c',
    link_with: scenario,
    link_args: flags,
    dependencies: dependency('liburing', static: true),
  )
endforeach
executable('sandbox', 'sandbox.c', link_with: scenario, dependencies: dependency('libseccomp'))

if get_option('b_sanitize') == 'none'
  executable('act_static', 'act.c', link_with: scenario, link_args: '-static')
  executable(
    'act_asan',
    'act.c',
    link_with: scenario,
    c_args: '-fsanitize=address',
    link_args: '-fsanitize=address',
  )
endif
