"""The admin's pages, one module per subject: arguments and rendering only."""
