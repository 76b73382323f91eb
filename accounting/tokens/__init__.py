"""Named API tokens that can be revoked."""
