"""Getting the features of a project's tasks, in this process or from the workers."""
