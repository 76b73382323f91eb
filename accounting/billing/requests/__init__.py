"""What leaders ask of Finance: each kind of request, its decision and its e-mails."""
