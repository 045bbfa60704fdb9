"""Questions asked of a trace. Nothing here changes one."""
