"""Who may sign in and see what: directories, tokens, roles and the one visibility rule."""
