"""The policy file: a whole price list as TOML, which is exported, previewed, applied and replayed."""
