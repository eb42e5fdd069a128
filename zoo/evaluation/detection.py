from zoo.api.detect import detect as detect
