rules_sources = files(
  'classes.c',
  'glob.c',
  'parse.c',
  'plugin_check.c',
  'plugins.c',
  'roles.c',
  'selector.c',
  'step.c',
  'syntax.c',
  'user_classes.c',
  'values.c',
)
rules_layer = static_library('rules', rules_sources, kwargs: layer)
