"""Takes plans to their results: on this process's threads or an executor, perhaps with a
checkpoint.
"""
