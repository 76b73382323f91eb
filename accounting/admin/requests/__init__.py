"""The requests of leaders: their forms, the queue of Finance, and the page of each."""
