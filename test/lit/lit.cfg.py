"""Settings of the lit tests. CTest passes the folders as parameters."""

import os

import lit.formats

config, parameters = globals()["config"], globals()["lit_config"].params

config.name = "llmc"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_exec_root = parameters["scratch"]
config.environment["PATH"] = os.pathsep.join(
    [parameters["bin"], parameters["llvm"], os.environ["PATH"]]
)
