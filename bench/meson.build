# One line for each benchmark program.
executable('overhead', 'overhead.c')
