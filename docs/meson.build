# The man pages refer to these guides.
install_data(
  'architecture.md',
  'checkpoint-stall.png',
  'databases.md',
  'durability.md',
  'experiments.md',
  'glossary.md',
  'performance.md',
  'recipes.md',
  'tutorial.md',
  'writing-a-policy.md',
  install_dir: get_option('datadir') / 'doc/syncshim',
)

man_pages = [
  'syncshim.1',
  'syncshim-audit.1',
  'syncshim-compare.1',
  'syncshim-crashtest.1',
  'syncshim-disk.1',
  'syncshim-stats.5',
  'syncshim-workload.5',
  'libsyncshim.7',
  'syncshim-pmem.7',
  'syncshim-policies.7',
  'syncshim-rules.7',
  'syncshim-seccomp.7',
  'syncshim-sort.7',
]

scdoc = find_program('scdoc', native: true, required: false)
if not scdoc.found()
  warning('The man pages will not be built: install scdoc.')
  subdir_done()
endif

foreach page : man_pages
  custom_target(
    page,
    input: 'man' / page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
