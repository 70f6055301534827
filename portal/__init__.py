"""The pages that join the apps: the admin, the monitor, the participant's path and the sockets."""
