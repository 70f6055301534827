from governance.models.token import ApiToken

__all__ = ["ApiToken"]
