"""The product version, which sessions and analyses record."""

VERSION = "1.0.0"
