from django.contrib.auth.hashers import PBKDF2PasswordHasher


class QuickHasher(PBKDF2PasswordHasher):
    """Quick to make, and still one that a real web process can check."""

    iterations = 1
