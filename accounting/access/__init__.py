"""Who may see what: roles, group leaders and the one visibility rule."""
