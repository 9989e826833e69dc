install_subdir(
  'syncshim',
  install_dir: get_option('datadir') / 'syncshim' / 'python',
  exclude_directories: [
    '__pycache__',
    'audit/__pycache__',
    'compare/__pycache__',
    'crashtest/__pycache__',
    'disk/__pycache__',
    'timeline/__pycache__',
  ],
)
install_subdir('../../examples/workloads', install_dir: get_option('datadir') / 'syncshim')
