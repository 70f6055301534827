"""What crosses all the apps: the REST API, exports, erasure and retention."""
