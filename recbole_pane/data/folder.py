"""The settings that `import` and `dataset` keep in a data set's folder."""

SIGNS_FILE = "signs.yaml"
PROTOCOL_FILE = "protocol.yaml"
