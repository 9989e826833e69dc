"""The commands of the syncshim tool that drive whole databases: compare and crashtest."""
