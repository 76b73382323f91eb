"""The REST API, one module per subject: arguments and rendering only."""
