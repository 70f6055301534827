"""The oTree project that the turnaround benchmark compares with. It runs in an environment of its own."""

import secrets

SESSION_CONFIGS = [{"name": "game", "app_sequence": ["game"], "num_demo_participants": 24}]
SESSION_CONFIG_DEFAULTS = {"real_world_currency_per_point": 1, "participation_fee": 0}
LANGUAGE_CODE = "en"
ADMIN_USERNAME = "admin"
SECRET_KEY = secrets.token_hex()
