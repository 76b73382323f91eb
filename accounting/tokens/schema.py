from drf_spectacular.contrib.knox_auth_token import KnoxTokenScheme


class TokenScheme(KnoxTokenScheme):
    """Describes our authentication class in the OpenAPI schema. Importing it registers it."""

    target_class = "accounting.tokens.authentication.TokenAuthentication"
