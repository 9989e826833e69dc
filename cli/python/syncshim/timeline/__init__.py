"""syncshim timeline: a trace as charts of latency over time, or as events for Perfetto."""
