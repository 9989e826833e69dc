disk_model_sources = files('arm.c', 'extents.c', 'model.c')
maths_dep = cc.find_library('m', required: false)

if not get_option('tool')
  subdir_done()
elif not cc.has_header('nbdkit-plugin.h')
  warning('syncshim disk will not work: install nbdkit-plugin-dev.')
  subdir_done()
endif

disk_directory = get_option('libdir') / 'syncshim'
shared_module(
  'nbdkit-syncshim-plugin',
  disk_model_sources + files('fault.c', 'image.c', 'pacing.c', 'plugin.c', 'recorder.c'),
  name_prefix: '',
  dependencies: [libc_deps, maths_dep],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: disk_directory,
)
shared_module(
  'fuse-threads',
  'fuse_threads.c',
  name_prefix: '',
  install: true,
  install_dir: disk_directory,
)
