"""Projects: many recipes with shared settings, their order, and their run as one."""
