"""More than one process: jobs on Ray, and replicas under `tf.distribute`."""
