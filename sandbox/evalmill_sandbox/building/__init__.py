"""Building an environment as a folder, which bubblewrap mounts and a Docker image copies."""

# Where every box shows the folder. Some of conda's packages have this path written into them.
PREFIX = "/opt/environment"
