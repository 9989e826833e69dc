"""syncshim compare: runs a workload under several variants and reports the differences."""
