"""What every admin list and API list is built from."""
